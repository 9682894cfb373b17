// Names for frames. The results are unescaped; see `printable` and `valid_utf8`.
#pragma once

#include <string>
#include <string_view>

#include "snapshot/snapshot.h"

namespace heaptap {

constexpr std::string_view kNoStack = "[no stack]";

/// The function without the suffix of a compiler's clone. Empty in stripped code.
std::string_view function_name(const Frame& frame);
/// Whether this is a Python, Java or JavaScript frame with a source file.
bool is_script(const Frame& frame);
/// The function, or `module+0xSTART`. The same for every call in one function, and across restarts.
std::string frame_name(const Frame& frame);
/// `shop.cpp:18`, or `module+0xOFFSET` of the call, or nothing.
std::string frame_place(const Frame& frame);

/// `shop::add` from `void shop::add<int>(int)`.
std::string_view qualified_name(std::string_view function);
/// Shortens a name to about `width` bytes: first by leaving out template arguments, then parameters, then the middle.
std::string abbreviate(std::string_view name, std::size_t width);
std::string_view base_name(std::string_view path);

}  // namespace heaptap
