// How the opener finds files. It has heaptap's rights, so it reads no more of one than the four bytes that mark ELF.
#pragma once

#include "inspector/helper/stall_guard.h"

namespace heaptap {

/// Serves any of the Locate actions, and returns an O_PATH descriptor.
Fd locate_for(const Request& request, const Descriptors& given, StallGuard& guard, Reply& reply);

/// Opens, for reading, the ELF file at `path` beneath `root`, which may be AT_FDCWD. Any other file stays closed.
Fd open_elf_at(int root, const std::string& path, StallGuard& guard);

}  // namespace heaptap
