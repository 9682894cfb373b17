#include "callers/frame_names.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/text.h"

namespace heaptap {
namespace {

constexpr std::string_view kAnonymous = "(anonymous namespace)";
constexpr std::string_view kOperator = "operator";
constexpr std::string_view kEllipsis = "...";

/// Optimisers split and specialise functions differently in each build, and rustc adds a hash.
std::string_view without_build_suffix(std::string_view name) {
    constexpr std::size_t kRustHashLength = std::string_view("::h0123456789abcdef").size();
    if (name.size() > kRustHashLength) {
        const std::string_view tail = name.substr(name.size() - kRustHashLength);
        if (tail.starts_with("::h") && tail.find_first_not_of("0123456789abcdef", 3) == std::string_view::npos) {
            name.remove_suffix(kRustHashLength);
        }
    }
    if (name.find('.') == std::string_view::npos) return name;
    for (const std::string_view mark :
         {" [clone .", ".constprop.", ".isra.", ".part.", ".__part.", ".cold.", ".lto_priv.", ".llvm."}) {
        name = name.substr(0, name.find(mark));
    }
    return name.ends_with(".cold") || name.ends_with(".warm") ? name.substr(0, name.rfind('.')) : name;
}

bool is_word_letter(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_'; }

/// The length of an operator's name at `at`, or 0. The brackets in `operator<<` and the like must not be matched.
std::size_t operator_length(std::string_view name, std::size_t at) {
    if (name[at] != 'o' || !name.substr(at).starts_with(kOperator)) return 0;
    const std::string_view rest = name.substr(at + kOperator.size());
    if ((at > 0 && is_word_letter(name[at - 1])) || (!rest.empty() && is_word_letter(rest.front()))) return 0;
    if (rest.starts_with("()")) return kOperator.size() + 2;
    return kOperator.size() + std::min(rest.find_first_not_of("<>=-"), rest.size());
}

std::string collapse(std::string_view name, char open, char close) {
    std::string result;
    std::size_t depth = 0;
    for (std::size_t at = 0; at < name.size(); at++) {
        const std::size_t whole =
            name.substr(at).starts_with(kAnonymous) ? kAnonymous.size() : operator_length(name, at);
        const bool has_inside = at + 1 < name.size() && name[at + 1] != close;
        if (whole > 0) {
            if (depth == 0) result += name.substr(at, whole);
            at += whole - 1;
        } else if (name[at] == open && at > 0) {  // a leading bracket holds the type of a Rust method
            if (depth++ == 0) result += std::string(1, open).append(has_inside ? kEllipsis : "");
        } else {
            if (name[at] == close && depth > 0) depth--;
            if (depth == 0) result += name[at];
        }
    }
    return result;
}

std::string module_offset(const Frame& frame, std::optional<std::uint64_t> offset) {
    if (!frame.module) return "[unknown]";
    const std::string_view module = base_name(*frame.module);
    return offset ? fmt::format("{}+{:#x}", module, *offset) : std::string(module);
}

}  // namespace

std::string_view function_name(const Frame& frame) {
    if (!frame.function) return "";
    return is_script(frame) ? std::string_view(*frame.function) : without_build_suffix(*frame.function);
}

bool is_script(const Frame& frame) {
    return frame.file && (frame.module == "[python]" || frame.module == "[java]" || frame.module == "[javascript]");
}

std::string frame_name(const Frame& frame) {
    const std::string_view function = function_name(frame);
    // Every script has a `<module>`, and many an `(anonymous)`.
    if (is_script(frame) && (function.starts_with('<') || function.starts_with('(')))
        return fmt::format("{} of {}", function, base_name(*frame.file));
    if (!function.empty()) return std::string(function);
    return module_offset(frame, frame.function_offset ? frame.function_offset : frame.offset);
}

std::string frame_place(const Frame& frame) {
    if (frame.file && frame.line) return fmt::format("{}:{}", base_name(*frame.file), *frame.line);
    if (frame.file) return frame.file->starts_with("node:") ? *frame.file : std::string(base_name(*frame.file));
    return frame.module ? module_offset(frame, frame.offset) : "";
}

std::string_view qualified_name(std::string_view function) {
    std::size_t start = 0;
    std::size_t end = 0;  // of the name without its own template arguments
    std::size_t depth = 0;
    for (std::size_t at = 0; at < function.size(); at++) {
        const char letter = function[at];
        if (depth == 0 && operator_length(function, at) > 0) {
            return function.substr(start, function.find('(', at + operator_length(function, at)) - start);
        }
        if (letter == '(' && depth == 0) {
            const bool is_decltype = function.substr(0, at).ends_with("decltype ");
            if (!is_decltype && !function.substr(at).starts_with(kAnonymous)) break;
        }
        if (letter == '<' || letter == '(') {
            depth++;
        } else if ((letter == '>' || letter == ')') && depth > 0) {
            depth--;
        } else if (depth == 0) {
            end = at + 1;
            if (letter == ' ') start = end;  // skip the return type
        }
    }
    return function.substr(start, end - start);
}

std::string abbreviate(std::string_view name, std::size_t width) {
    std::string result(name);
    if (result.size() > width) result = collapse(result, '<', '>');
    if (result.size() > width) result = collapse(result, '(', ')');
    if (result.size() <= width) return result;
    const std::size_t kept = width - std::min(width, kEllipsis.size());
    const std::size_t head = character_start(result, kept / 3);
    const std::size_t tail = character_start(result, result.size() - (kept - head));
    return result.replace(head, tail - head, kEllipsis.substr(0, width));
}

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

}  // namespace heaptap
