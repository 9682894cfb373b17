#include "support/guest.h"

#include "support/paths.h"

namespace heaptap::test {

bool in_guest() { return read_text("/proc/cmdline").find(" heaptap.guest") != std::string::npos; }

}  // namespace heaptap::test
