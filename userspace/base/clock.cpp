#include "base/clock.h"

namespace heaptap {

WallTime to_wall_time(Instant instant) { return std::chrono::system_clock::now() - (now() - instant); }

}  // namespace heaptap
