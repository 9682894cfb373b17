// Names from traced processes are arbitrary bytes. These make them fit to show.
#pragma once

#include <string>
#include <string_view>

namespace heaptap {

/// Safe for a terminal: controls, bidi marks and bytes that are not UTF-8 are spelled out, like `\x1b` or `\u202e`.
std::string printable(std::string_view text);
/// Replaces each byte that is not part of valid UTF-8 with U+FFFD.
std::string valid_utf8(std::string_view text);
/// Changes only the ASCII letters.
std::string lower_case(std::string_view text);
/// The last position up to `position` at which `text` can be cut without splitting a character.
std::size_t character_start(std::string_view text, std::size_t position);

}  // namespace heaptap
