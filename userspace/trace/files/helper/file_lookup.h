#pragma once

#include "trace/files/protocol.h"

namespace heaptap {

/// Serves any of the Locate actions, and returns an O_PATH descriptor.
Fd locate_for(const Request& request, const Descriptors& given, StallGuard& guard, Reply& reply);

}  // namespace heaptap
