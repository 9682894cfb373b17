#include "heap/census/census.h"
#include "input.h"
#include "system/process/core_file.h"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace heaptap;
    std::shared_ptr<CoreFile> core;
    try {
        core = std::make_shared<CoreFile>(fuzz::as_file(data, size), [](const Mapping&, bool) { return -1; });
    } catch (const Error&) {
        return 0;
    }
    std::uint64_t last_end = 0;
    for (const Mapping& mapping : core->mappings()) {
        fuzz::require(last_end <= mapping.start && mapping.start < mapping.end, "mappings are in order and apart");
        last_end = mapping.end;
        fuzz::require(core->resident_bytes({mapping.start, mapping.end}) <= size, "what is resident is in the file");
        std::array<std::byte, 64> bytes{};
        core->read(mapping.start - 8, bytes);
        core->read_resident(mapping.end - 8, bytes);
    }
    try {
        census::CensusTaker([&] { return core; }).look({});
    } catch (const Error&) {
        return 0;
    }
    return 0;
}
