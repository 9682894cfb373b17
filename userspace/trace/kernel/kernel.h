#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "base/ids.h"
#include "bpf/core/abi.h"
#include "trace/kernel/breakpoint_table.h"
#include "trace/kernel/features.h"
#include "trace/kernel/perf_event.h"
#include "trace/kernel/uprobe_link.h"

namespace heaptap {

/// The trace slot in which heaptap times traps.
constexpr std::uint32_t kSelfTestSlot = 0;

struct Selection {
    std::vector<Pid> pids;
    std::vector<std::string> comms;
    std::vector<std::uint64_t> cgroups;
    bool all = false;
    bool descendants = false;  // select existing descendants; later ones are always selected
    bool watch_all = false;    // follow the images of unselected processes too
};

/// What the tracer asks of the BPF programs and their tables.
class Kernel {
  public:
    virtual ~Kernel() = default;

    [[nodiscard]] virtual const KernelFeatures& features() const = 0;

    /// Attaches to forks, execs and exits, and adopts the processes that match now.
    virtual void start_following(const Selection& selection) = 0;
    /// Selects a child of heaptap from its next exec on.
    virtual void select_after_exec(Pid child) = 0;
    /// Adopts newly matching processes, and returns the status of every followed image. Throws Error.
    virtual std::vector<image_status> scan() = 0;
    /// ImageId{0} for a vfork child before its exec; nothing for a process that is not followed.
    [[nodiscard]] virtual std::optional<ImageId> image_of(Pid pid) const = 0;
    /// Removes what is left of an image whose end was missed.
    virtual void forget_image(Pid pid, ImageId image) = 0;
    /// Forks, execs and exits that were not reported.
    [[nodiscard]] virtual std::uint64_t lost_image_events() const = 0;

    [[nodiscard]] virtual std::span<trace_slot> slots() const = 0;
    /// Removes a block whose free was missed, unless the address has been given out again. Returns whether it did.
    virtual bool forget_block(const block_key& key, std::uint64_t born) = 0;
    virtual void erase_blocks(const std::function<bool(TraceId)>& is_dead) = 0;
    [[nodiscard]] virtual std::vector<std::pair<spill_key, spill_entry>> spills() const = 0;
    virtual void erase_spills(TraceId trace) = 0;
    /// In these setters, an empty value removes the entry.
    virtual void set_movable_code(TraceId trace, const std::optional<movable_code>& code) = 0;
    virtual void set_runtime(TraceId trace, const std::optional<runtime_layout>& layout) = 0;

    /// These two return false if the table is full.
    virtual bool set_breakpoints(std::uint32_t slot, std::span<const Breakpoint> breakpoints) = 0;
    virtual bool set_guard(Pid pid, const std::optional<code_guard>& guard) = 0;
    /// After this, no process is stopped for moving its code.
    virtual void stop_guarding() = 0;
    /// Makes the processes that heaptap holds with ptrace stop for it whenever they map code.
    virtual void report_new_code_to_holder() = 0;

    /// Also covers the threads that `thread` starts. Blocks while the process is in an exec.
    [[nodiscard]] virtual FaultEvents link_page_faults(Pid thread) const = 0;
    /// Says which slot the faults of a process go to, and reports its system calls that fill pages, move them or start
    /// a thread. Returns an errno if those cannot be hooked, or 0.
    virtual int follow_pages(Pid pid, std::uint32_t slot) = 0;
    /// Adds the hooks on mappings and new threads, until `forget_pages`. Returns an errno, or 0.
    virtual int follow_ranges(std::uint32_t slot) = 0;
    virtual void forget_pages(Pid pid, std::uint32_t slot) = 0;

    /// The same for the pages that the kernel allocates for a process. `forget_kernel_pages` drops the trace's sites.
    virtual int follow_kernel_pages(Pid pid, std::uint32_t slot) = 0;
    virtual void forget_kernel_pages(Pid pid, std::uint32_t slot, TraceId trace) = 0;
    /// May return a cached reading up to `age` old.
    virtual std::vector<std::pair<spill_key, kernel_site>> kernel_sites(TraceId trace, Duration age) = 0;
};

}  // namespace heaptap
