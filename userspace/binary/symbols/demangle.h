#pragma once

#include <string>
#include <string_view>

namespace heaptap {

/// A C++ or Rust name as c++filt prints it. Other names stay as they are, as do those that would pass 16 KiB.
std::string demangle(std::string_view symbol);

/// The function from which the compiler derived this one: `f` for `f.constprop.0` or `f.cold`.
std::string_view without_clone_suffix(std::string_view symbol);

}  // namespace heaptap
