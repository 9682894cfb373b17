#pragma once

#include <string>

#include "base/bytes.h"

namespace heaptap {

/// UTF-8 from characters of one, two or four bytes each, as CPython and V8 store them.
inline std::string from_wide_text(ByteSpan bytes, std::size_t character_bytes) {
    std::string text;
    if (character_bytes == 0 || character_bytes > 4) return text;
    for (; bytes.size() >= character_bytes; bytes = bytes.subspan(character_bytes)) {
        std::uint32_t character = 0;
        std::memcpy(&character, bytes.data(), character_bytes);
        unsigned more = character < 0x80 ? 0 : character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
        text += static_cast<char>(more == 0 ? character : 0xff80U >> more | character >> (6 * more));
        while (more-- > 0) text += static_cast<char>(0x80 | (character >> (6 * more) & 0x3f));
    }
    return text;
}

}  // namespace heaptap
