#include "symbols/demangle.h"

#define HAVE_DECL_BASENAME 1  // or libiberty.h declares it again, differently
#include <libiberty/demangle.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>
#include <memory>
#include <stdexcept>
#include <vector>

namespace heaptap {
namespace {

// Names refer back to their own parts, so a hundred bytes can stand for terabytes.
constexpr std::size_t kMaxOutput = std::size_t{16} * 1024;
constexpr std::size_t kMaxComponents = 20'000;
constexpr std::size_t kMaxCxxSymbol = 1024;  // c++filt's own limit
constexpr int kOptions = DMGL_PARAMS | DMGL_ANSI | DMGL_VERBOSE;

void append_output(const char* text, std::size_t length, void* opaque) {
    auto& output = *static_cast<std::string*>(opaque);
    if (output.size() + length > kMaxOutput) throw std::length_error("demangled name");
    output.append(text, length);
}

std::array<const demangle_component*, 2> children_of(const demangle_component& node) {
    switch (node.type) {
        case DEMANGLE_COMPONENT_NAME:
        case DEMANGLE_COMPONENT_OPERATOR:
        case DEMANGLE_COMPONENT_BUILTIN_TYPE:
        case DEMANGLE_COMPONENT_EXTENDED_BUILTIN_TYPE:
        case DEMANGLE_COMPONENT_FIXED_TYPE:
        case DEMANGLE_COMPONENT_SUB_STD:
        case DEMANGLE_COMPONENT_CHARACTER:
        case DEMANGLE_COMPONENT_NUMBER:
        case DEMANGLE_COMPONENT_TEMPLATE_PARAM:
        case DEMANGLE_COMPONENT_FUNCTION_PARAM:
        case DEMANGLE_COMPONENT_UNNAMED_TYPE:
            return {};
        case DEMANGLE_COMPONENT_EXTENDED_OPERATOR:
            return {node.u.s_extended_operator.name};
        case DEMANGLE_COMPONENT_CTOR:
            return {node.u.s_ctor.name};
        case DEMANGLE_COMPONENT_DTOR:
            return {node.u.s_dtor.name};
        case DEMANGLE_COMPONENT_LAMBDA:
        case DEMANGLE_COMPONENT_DEFAULT_ARG:
            return {node.u.s_unary_num.sub};
        default:
            return {node.u.s_binary.left, node.u.s_binary.right};
    }
}

// The printer searches the whole of a pack expansion before it prints any of it, so a bound on output is not enough.
bool has_small_tree(const std::string& symbol) {
    if (symbol.size() > kMaxCxxSymbol) return false;
    const auto mentions = [&](const char* code) { return symbol.find(code) != std::string::npos; };
    if (!mentions("Dp") && !mentions("sp") && !mentions("sZ") && !mentions("sP")) return true;
    void* memory = nullptr;
    std::vector<const demangle_component*> pending{cplus_demangle_v3_components(symbol.c_str(), kOptions, &memory)};
    const std::unique_ptr<void, decltype(&std::free)> cleanup(memory, std::free);
    if (pending[0] == nullptr) return false;
    const auto* first = static_cast<const demangle_component*>(memory);
    for (std::size_t visited = 0; !pending.empty() && visited < kMaxComponents; ++visited) {
        const demangle_component* node = pending.back();
        pending.pop_back();
        for (const demangle_component* child : children_of(*node)) {
            // All nodes are in one array. This keeps a kind of leaf that is not listed above from being followed.
            if (child >= first && child < first + 2 * symbol.size()) pending.push_back(child);
        }
    }
    return pending.empty();
}

// In Rust's v0 scheme, `FG` and `DG` precede a count of lifetimes, over which the demangler may loop without output.
bool binds_many_lifetimes(std::string_view symbol) {
    if (!symbol.starts_with("_R")) return false;
    for (std::size_t at = 0; at + 3 < symbol.size(); ++at) {
        const bool binder = (symbol[at] == 'F' || symbol[at] == 'D') && symbol[at + 1] == 'G';
        if (binder && symbol[at + 2] != '_' && symbol[at + 3] != '_') return true;
    }
    return false;
}

}  // namespace

std::string demangle(std::string_view symbol) {
    std::string mangled(symbol);
    if (!symbol.starts_with('_') || binds_many_lifetimes(symbol)) return mangled;
    try {
        std::string output;
        if (rust_demangle_callback(mangled.c_str(), kOptions, append_output, &output) != 0) return output;
        output.clear();
        const bool demangled = has_small_tree(mangled) &&
                               cplus_demangle_v3_callback(mangled.c_str(), kOptions, append_output, &output) != 0;
        return demangled ? output : mangled;
    } catch (const std::length_error&) {
        return mangled;
    }
}

std::string_view without_clone_suffix(std::string_view symbol) {
    for (const std::string_view suffix :
         {".constprop.", ".isra.", ".part.", ".cold.", ".lto_priv.", ".llvm.", ".__uniq.", ".specialized."}) {
        const std::size_t at = symbol.find(suffix);
        const std::string_view rest = at == std::string_view::npos ? "" : symbol.substr(at + suffix.size());
        if (!rest.empty() && std::isdigit(static_cast<unsigned char>(rest[0])) != 0) symbol = symbol.substr(0, at);
    }
    for (const std::string_view suffix : {".cold", ".localalias"}) {
        if (symbol.ends_with(suffix)) symbol.remove_suffix(suffix.size());
    }
    return symbol;
}

}  // namespace heaptap
