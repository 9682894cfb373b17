// heaptap's own limit on open files.
#pragma once

#include <cstddef>
#include <string>

namespace heaptap {

/// Raises the soft limit to the hard limit.
void raise_descriptor_limit();
/// Whether heaptap could open this many more files.
bool has_spare_descriptors(std::size_t count);
/// A clause that gives the limit and how to raise it.
std::string descriptor_shortage();

}  // namespace heaptap
