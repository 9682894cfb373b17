#include <array>

#include "binary/symbols/address_names.h"
#include "input.h"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace heaptap;
    constexpr std::array<std::uint64_t, 6> kAddresses = {0x1010, 0, 0x1010, 0x2000, 0xffffffff81000010, UINT64_MAX};
    for (const auto parse : {name_from_perf_map, name_from_kallsyms}) {
        const AddressNames names = parse(fuzz::as_file(data, size).get(), kAddresses);
        fuzz::require(names.size() == kAddresses.size() && names[0] == names[2], "each address gets its one answer");
        for (const auto& name : names) fuzz::require(!name || name->size() <= 4096, "a name is at most 4 KiB");
    }
    return 0;
}
