// A process that BPF has stopped for moving its probed code is repaired and continued by a small process that does
// nothing else. So it does not wait while heaptap is busy or frozen, and is not left stopped if heaptap is killed.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "heap/allocators/allocators.h"
#include "system/helper/channel.h"
#include "system/helper/helper_process.h"
#include "trace/kernel/programs.h"

namespace heaptap {

/// A program that makes a Mender must call serve_as_mender when it is started under this name.
constexpr std::string_view kMenderName = "heaptap-mender";
int serve_as_mender();

/// What the mender tells heaptap, before it continues the process.
struct CodeMove {
    Pid thread{};
    stopped_mover mover{};
    std::optional<AllocatorKind> copied;  // an allocator whose probed code is now a copy
    /// The kernel lets only the ptracer write to code, and that may be heaptap. The mender then waits a while for
    /// heaptap to do the repair.
    bool needs_ptracer = false;
};

/// heaptap's side of the mender. Use from one thread only.
class Mender {
  public:
    /// Throws Error.
    explicit Mender(const Programs& programs);
    Mender(const Mender&) = delete;
    Mender& operator=(const Mender&) = delete;
    /// Call Kernel::stop_guarding first.
    ~Mender();

    /// Readable when `take_moves` has something to do.
    [[nodiscard]] int fd() const { return process_ ? process_->socket() : -1; }
    /// Also replaces a mender that has ended.
    std::vector<CodeMove> take_moves();
    [[nodiscard]] BreakpointTable breakpoints() const { return BreakpointTable(tables_.breakpoints); }

  private:
    void start();

    MoverTables tables_;
    std::optional<HelperProcess> process_;
    Instant next_start_;
};

}  // namespace heaptap
