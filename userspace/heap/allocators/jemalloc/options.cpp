#include "heap/allocators/jemalloc/options.h"

#include <cctype>

namespace heaptap::jemalloc {
namespace {

constexpr std::string_view kCompiledToProfile = "jemalloc prof";

/// The value of `prof` after `options`, which are KEY:VALUE pairs between commas.
bool apply_options(std::string_view options, bool prof) {
    while (!options.empty()) {
        const std::string_view option = options.substr(0, options.find(','));
        if (option == "prof:true" || option == "prof:false") prof = option == "prof:true";
        options.remove_prefix(std::min(option.size() + 1, options.size()));
    }
    return prof;
}

}  // namespace

// The text is searched for, because the variable may be stripped, or set by a constructor.
std::optional<std::string> read_compiled_options(const FileContents& file, bool holds_allocator) {
    if (!holds_allocator && !file.has_symbol_ending("malloc_conf")) return std::nullopt;
    if (!file.holds_string("prof:true") && !file.holds_bytes("prof:true,")) return std::nullopt;
    return std::string(kCompiledToProfile);
}

std::string path_of_options_link(const AllocatorBuild& build) { return "/etc/" + build.prefix + "malloc.conf"; }

// Each source overrides those before it.
bool profiles(const AllocatorBuild& build, const ProcessSettings& settings) {
    std::string variable = build.prefix + "MALLOC_CONF";
    for (char& letter : variable) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
    const bool by_link = apply_options(settings.options_link_target, settings.has_compiled_in(kCompiledToProfile));
    return apply_options(settings.variable(variable), by_link);
}

}  // namespace heaptap::jemalloc
