#pragma once

#include <optional>
#include <string>

#include "tracer/liveness/jemalloc_extents.h"

namespace heaptap {

/// Looks at a block in a running process for evidence of whether it is still alive. It only reads.
class BlockInspector {
  public:
    void found_jemalloc_in(const std::string& path);
    Inspection inspect(Pid thread, const TrackedBlock& block);

  private:
    Inspection::Verdict judge(Pid thread, const TrackedBlock& block);

    std::optional<JemallocExtents> jemalloc_;
};

}  // namespace heaptap
