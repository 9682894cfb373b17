#include "binary/symbols/symbolizer.h"
#include "input.h"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace heaptap;
    constexpr std::uint64_t kAddresses = 32;
    const auto file = fuzz::as_elf(data, size);
    if (!file) return 0;
    const Elf64_Shdr* text = file->section(".text");
    const std::uint64_t start = text != nullptr ? text->sh_addr : 0;
    const std::uint64_t length = text != nullptr ? text->sh_size : size;
    Symbolizer symbolizer({.file = file});
    for (std::uint64_t step = 0; step < kAddresses; ++step) {
        const std::uint64_t address = start + length * step / kAddresses;
        const SourceLocation location = symbolizer.locate(address);
        fuzz::require(!location.frames.empty() && location.frames.size() <= 64, "there are 1 to 64 frames");
        fuzz::require(location.function_address.value_or(0) <= address, "a function starts before its code");
    }
    return 0;
}
