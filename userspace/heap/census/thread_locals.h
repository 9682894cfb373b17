// Finds each thread's copy of the program's thread-local variables, under glibc.
#pragma once

#include "heap/census/address_space.h"

namespace heaptap::census {

struct ThreadLocals : AddressRange {
    Root root;  // at its start
};

/// In order of address. `program` is a global of the main program. There are none in a core.
std::vector<ThreadLocals> find_thread_locals(MemoryReader& memory, const Root& program,
                                             const std::vector<ThreadState>& threads);

}  // namespace heaptap::census
