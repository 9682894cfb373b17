#include "base/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>

namespace heaptap {
namespace {

struct Character {
    std::uint32_t code = 0;
    std::size_t length = 0;
};

std::optional<Character> first_character(std::string_view text) {
    const auto lead = static_cast<unsigned char>(text.front());
    if (lead < 0x80) return Character{lead, 1};
    const auto length = static_cast<std::size_t>(std::countl_one(lead));
    if (length < 2 || length > 4 || length > text.size()) return std::nullopt;
    std::uint32_t code = lead & (0x7fU >> length);
    for (const unsigned char byte : text.substr(1, length - 1)) {
        if ((byte & 0xc0U) != 0x80) return std::nullopt;
        code = code << 6U | (byte & 0x3fU);
    }
    constexpr std::array<std::uint32_t, 5> kSmallestOfLength{0, 0, 0x80, 0x800, 0x10000};
    const bool surrogate = code >= 0xd800 && code <= 0xdfff;
    if (code < kSmallestOfLength.at(length) || surrogate || code > 0x10ffff) return std::nullopt;
    return Character{code, length};
}

bool steers_the_display(std::uint32_t code) {
    const auto within = [code](std::uint32_t first, std::uint32_t last) { return code >= first && code <= last; };
    const bool control = code < 0x20 || within(0x7f, 0x9f);
    const bool direction = code == 0x61c || within(0x200e, 0x200f) || within(0x202a, 0x202e) || within(0x2066, 0x2069);
    const bool line_separator = within(0x2028, 0x2029);
    return control || direction || line_separator;
}

bool is_plain_ascii(std::string_view text) {
    return std::ranges::all_of(text, [](char letter) { return letter >= ' ' && letter <= '~'; });
}

}  // namespace

std::string printable(std::string_view text) {
    if (is_plain_ascii(text)) return std::string(text);
    std::string result;
    while (!text.empty()) {
        const auto character = first_character(text);
        const std::size_t length = character ? character->length : 1;
        if (character && !steers_the_display(character->code)) {
            result += text.substr(0, length);
        } else if (length == 1) {
            result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
        } else {
            result += fmt::format("\\u{:04x}", character->code);
        }
        text.remove_prefix(length);
    }
    return result;
}

std::string valid_utf8(std::string_view text) {
    if (is_plain_ascii(text)) return std::string(text);
    std::string result;
    while (!text.empty()) {
        const auto character = first_character(text);
        result += character ? text.substr(0, character->length) : "\xef\xbf\xbd";
        text.remove_prefix(character ? character->length : 1);
    }
    return result;
}

std::string lower_case(std::string_view text) {
    std::string lower(text);
    for (char& letter : lower) {
        if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
    }
    return lower;
}

std::size_t character_start(std::string_view text, std::size_t position) {
    if (position >= text.size()) return text.size();
    for (std::size_t back = 1; back <= std::min<std::size_t>(position, 3); back++) {
        const auto character = first_character(text.substr(position - back));
        if (character && character->length > back) return position - back;
    }
    return position;
}

}  // namespace heaptap
