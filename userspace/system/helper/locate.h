// How the opener finds files. It has heaptap's privileges, so it reads only their four-byte ELF magic here.
#pragma once

#include "base/untrusted_path.h"
#include "system/helper/stall_guard.h"
#include "system/process/mappings.h"

namespace heaptap {

// These three return O_PATH descriptors, or set errno. `root` is the process's root folder, AT_FDCWD or -1.
Fd locate_in_proc(Pid pid, const std::string& name, StallGuard& guard);
Fd locate_by_path(int root, const std::string& path, FinalSymlink symlink, StallGuard& guard);
/// The exact file that is or was mapped, even if it is deleted or in another mount namespace.
Fd locate_mapped(Pid thread, const Mapping& mapping, int root, StallGuard& guard);

bool starts_as_elf(int file);
/// Opens, for reading, the ELF file at `path` beneath `root`, which may be AT_FDCWD. Any other file stays closed.
Fd open_elf_at(int root, const std::string& path, StallGuard& guard);

}  // namespace heaptap
