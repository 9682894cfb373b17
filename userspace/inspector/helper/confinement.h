#pragma once

#include "inspector/protocol.h"

namespace heaptap {

/// A census may also start threads, and scan a page map.
enum class Work : bool { Parsing, Census };

/// Leaves this process able to compute within `limits`, to use the descriptors `kept`, and nothing else. It cannot
/// open a file, make a socket, signal or start a process. Returns false if that could not be brought about.
bool confine(const std::vector<int>& kept, ParserLimits limits, Work work = Work::Parsing);

}  // namespace heaptap
