#pragma once

#include "trace/files/protocol.h"

namespace heaptap {

/// The work of a parser, once it is confined: answers the question in `exchange` about `files`, which are open for
/// reading. It asks for any further file on the socket `opener`.
SandboxExit answer_question(int exchange, Descriptors files, int opener);

}  // namespace heaptap
