#include "binary/symbols/demangle.h"

#define HAVE_DECL_BASENAME 1  // or libiberty.h declares it again, differently
#include <libiberty/demangle.h>

#include <cctype>

namespace heaptap {
namespace {

// A longer name stays mangled.
constexpr std::size_t kMaxDemangledLength = std::size_t{16} * 1024;

// Mangled names have back-references, so a hundred bytes can expand to terabytes. This bounds only the output; the
// parser helper's CPU limit bounds the time.
void append_output(const char* text, std::size_t length, void* opaque) {
    auto& output = *static_cast<std::string*>(opaque);
    if (output.size() <= kMaxDemangledLength) output.append(text, length);
}

}  // namespace

std::string demangle(std::string_view symbol) {
    std::string mangled(symbol);
    // In Rust's v0 names, the verbose form puts a hash after each crate, as in alloc[3c1c0]::vec. It differs by build.
    const int options = DMGL_PARAMS | DMGL_ANSI | (symbol.starts_with("_R") ? 0 : DMGL_VERBOSE);
    for (const auto attempt : {rust_demangle_callback, cplus_demangle_v3_callback}) {
        std::string output;
        const bool understood = attempt(mangled.c_str(), options, append_output, &output) != 0;
        if (understood && output.size() <= kMaxDemangledLength) return output;
    }
    return mangled;
}

std::string_view without_clone_suffix(std::string_view symbol) {
    for (const std::string_view suffix : {".constprop.", ".isra.", ".part.", ".cold.", ".lto_priv.", ".llvm.",
                                          ".__uniq.", ".specialized.", ".__part."}) {
        const std::size_t at = symbol.find(suffix);
        const std::string_view rest = at == std::string_view::npos ? "" : symbol.substr(at + suffix.size());
        if (!rest.empty() && std::isdigit(static_cast<unsigned char>(rest[0])) != 0) symbol = symbol.substr(0, at);
    }
    for (const std::string_view suffix : {".cold", ".warm", ".localalias"}) {
        if (symbol.ends_with(suffix)) symbol.remove_suffix(suffix.size());
    }
    return symbol;
}

}  // namespace heaptap
