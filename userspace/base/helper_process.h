// heaptap's helpers are its own binary, started under another name.
#pragma once

#include <span>
#include <string_view>

#include "base/ids.h"

namespace heaptap {

/// A helper finds the descriptors that it was given at this number and those that follow.
constexpr int kFirstHelperDescriptor = 3;

/// It has a session of its own and all signals blocked: Ctrl-C and a service manager signal whole groups, and a helper
/// is needed after that. Its cue to end is the end of its socket. Throws Error with the bare cause.
Pid spawn_helper(std::string_view name, std::span<const int> descriptors);

/// The first call of a helper's `main`.
void begin_as_helper(std::string_view name);

/// Of whatever a traced process waits for, or pays for while it is late. The kernel may refuse it, which only costs
/// precision.
constexpr int kUrgentNiceness = -10;

/// Gives a helper that niceness. It must have no other thread yet.
void make_helper_urgent();

}  // namespace heaptap
