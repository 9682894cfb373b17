#include "input.h"
#include "symbols/demangle.h"
#include "symbols/function_symbols.h"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace heaptap;
    const std::string_view symbol(reinterpret_cast<const char*>(data), std::min(size, kMaxSymbolLength));
    fuzz::require(demangle(symbol).size() <= 16384, "a name is at most 16 KiB");
    fuzz::require(symbol.starts_with(without_clone_suffix(symbol)), "only a suffix is removed");
    return 0;
}
