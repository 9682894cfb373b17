#pragma once

#include <functional>
#include <memory>
#include <set>
#include <vector>

#include "trace/budget/governor.h"
#include "trace/frames/image_code.h"
#include "trace/frames/proc.h"
#include "trace/kernel/kernel.h"
#include "trace/ledger/rss_history.h"
#include "trace/sources/options.h"
#include "trace/sources/size_classes.h"

namespace heaptap {

/// What all traces of one tracer share.
struct SourceContext {
    const TraceOptions& options;
    Kernel& kernel;
    Proc& proc;
    const Clock& clock;
    Uprobes* uprobes = nullptr;  // both null without heap tracing
    Governor* governor = nullptr;
    bool blocks_are_scarce = false;  // the kernel's table of live blocks is filling up
    /// A return probe for one process also fires in the others that have a breakpoint there.
    std::set<ModuleId> files_without_return_probes;
};

/// One traced image, as its sources share it.
struct TracedImage {
    TraceId trace{};
    ImageId image{};
    Pid pid{};
    Pid live_thread{};  // the main thread while it runs, then another
    std::uint32_t slot = 0;
    StackTable stacks;
    TimelineRecorder& timeline;
    const RssHistory& rss;
    bool heap_gave_up = false;                      // so page faults are traced instead
    std::optional<std::string> why_no_looks;        // why the latest look failed
    std::optional<AllocatorKind> copied_allocator;  // one whose probed code the mender found copied
    bool explained = false;  // its growth is being explained, so every source should gather witnesses
    HostHooks useful_hooks;  // while it is explained: those for the kinds of memory that have been seen to rise
};

/// Counts the time that the process has waited for a source's own reads of its memory as a cost of the probes.
void charge_reading(const SourceContext& context, const TracedImage& subject, Duration cost);

/// Running totals of the events that did not fit a perf buffer. The latest of them happened between `since` and `time`.
struct Spill {
    StackId stack{};
    spill_entry totals{};
    Instant since;
    Instant time;
};

/// One way of attributing memory to stacks, for one image. Each has a counterpart in bpf/sources/. A source receives
/// all events of its trace, in order of time, and ignores those of other sources.
class SampleSource {
  public:
    SampleSource() = default;
    SampleSource(const SampleSource&) = delete;
    SampleSource& operator=(const SampleSource&) = delete;
    virtual ~SampleSource() = default;

    virtual void handle(const Event& event) = 0;
    virtual void handle_window(const WindowChange& /*change*/) {}
    virtual void handle_spill(const Spill& /*spill*/) {}
    virtual void handle_code(const CodeSummary& /*code*/) {}
    /// Called while `run` holds the process, or a vfork child that shares its heap, with ptrace.
    virtual void handle_hold(Pid /*held*/) {}
    /// TracedImage::live_thread has changed.
    virtual void handle_thread_change() {}
    /// Once a round, after the events up to `time`.
    virtual void tend(Instant time) = 0;

    /// Adds its samples that may still be live, at most kMaxWitnesses.
    virtual void list_witnesses(std::vector<Witness>& /*witnesses*/) const {}
    static constexpr std::size_t kMaxWitnesses = 32768;
    /// Whether its figures need looks at the allocator's tables.
    [[nodiscard]] virtual bool needs_looks() const { return false; }
    /// `classes` already includes this look.
    virtual void handle_look(const SampledLook& /*sampled*/, const SizeClassHistory& /*classes*/) {}

    /// No new events are produced after this. Earlier ones must still be handled, and then `finish` called.
    virtual void stop_counting() {}
    enum class Ending : std::uint8_t { Stopped, ImageEnded, EndUnheard };
    virtual void finish(Instant time, Ending ending) = 0;

    [[nodiscard]] virtual bool active() const = 0;
    /// Whether no event can come before the next window.
    [[nodiscard]] virtual bool paused() const { return !active(); }
    /// Whether it must know of every library, however briefly that is mapped.
    [[nodiscard]] virtual bool needs_mapping_records() const { return active(); }
    /// Fills its part of `process`. Without `stack_of`, that has no sites.
    virtual void describe(Process& process, Instant time, const StackOf& stack_of) const = 0;
};

/// The sources that the options call for.
std::vector<std::unique_ptr<SampleSource>> make_sources(SourceContext& context, TracedImage& subject);

}  // namespace heaptap
