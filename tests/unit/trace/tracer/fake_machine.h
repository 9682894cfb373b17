// A kernel, its processes and a clock, all simulated, for the engine and the governor to run against.
#pragma once

#include <atomic>

#include "trace/tracer/engine.h"

namespace heaptap::test {

using namespace std::chrono_literals;

struct FakeProcess {
    Pid pid{};
    ImageId image{};
    bool running = true;
    Bytes rss = 1 << 20;
    double growth = 0;  // bytes a second
    double calls = 0;   // of the allocator, a second
    Duration cpu{};
    Duration trapped{};  // what the probes have really cost it
};

class FakeClock final : public Clock {
  public:
    [[nodiscard]] Instant now() const override { return time_; }
    void advance(Duration step) { time_ = time_.load() + step; }

  private:
    std::atomic<Instant> time_ = Instant(1h);
};

/// Keeps links as the kernel does: by pid, and so across an exec.
class FakeUprobes final : public Uprobes {
  public:
    static constexpr Duration kTrap = 2us;

    [[nodiscard]] bool return_probes_are_safe() const override { return true; }
    std::optional<TrapCosts> measure_costs() override { return TrapCosts{.emulated = kTrap, .stepped = kTrap}; }
    LinkSet new_set() override { return LinkSet{++last_set_}; }
    int link(LinkSet set, const ProbeTarget& target, std::span<const ProbeSite> sites) override {
        if (before_link) before_link(target.pid);
        const std::scoped_lock lock(mutex_);
        if (fault_) return EPIPE;
        links_[set] = {target.pid, probe_cookie{sites.front().cookie}.slot};
        return 0;
    }
    int follow_thread(LinkSet /*set*/, const ProbeTarget& /*target*/, std::span<const ProbeSite> /*sites*/) override {
        return 0;
    }
    void unlink(LinkSet set) override {
        const std::scoped_lock lock(mutex_);
        links_.erase(set);
    }
    void cancel() override {}
    Health check() override {
        const std::scoped_lock lock(mutex_);
        return {.probes_lost = std::exchange(probes_lost_, false), .fault = fault_};
    }
    void heartbeat(Duration /*patience*/) override {}

    /// With a fault, the keeper has died and cannot be replaced.
    void set_fault(const std::optional<std::string>& fault) {
        const std::scoped_lock lock(mutex_);
        fault_ = fault;
        probes_lost_ = fault.has_value();
        if (fault) links_.clear();
    }
    /// The slots that a hit in the process is charged to.
    std::vector<std::uint32_t> slots_of(Pid pid) {
        const std::scoped_lock lock(mutex_);
        std::vector<std::uint32_t> slots;
        for (const auto& [set, link] : links_) {
            if (link.first == pid) slots.push_back(link.second);
        }
        return slots;
    }

    std::function<void(Pid)> before_link;

  private:
    std::atomic<std::uint32_t> last_set_ = 0;
    std::mutex mutex_;
    std::map<LinkSet, std::pair<Pid, std::uint32_t>> links_;
    std::optional<std::string> fault_;
    bool probes_lost_ = false;
};

/// Every process is selected. Thread-safe, except for the hooks and `process`.
class FakeKernel final : public Kernel, public EventSource {
  public:
    FakeKernel(FakeClock& clock, FakeUprobes& uprobes) : clock_(clock), uprobes_(uprobes) {}

    Pid start(double calls = 0, double growth = 0);
    Pid fork(Pid parent);
    void exec(Pid pid);
    void exit(Pid pid);
    /// Lets the processes run. Returns whether the cost of one has passed its alarm.
    bool run(Duration step);
    FakeProcess& process(Pid pid) { return processes_.at(pid); }
    [[nodiscard]] Duration cpu_time(Pid pid) const;

    /// Asked about each event.
    std::function<bool()> loses_event = [] { return false; };
    std::function<void()> before_scan = [] {};

    [[nodiscard]] const KernelFeatures& features() const override { return features_; }
    void start_following(const Selection& /*selection*/) override {}
    void select_after_exec(Pid /*child*/) override {}
    std::vector<image_status> scan() override;
    [[nodiscard]] std::optional<ImageId> image_of(Pid pid) const override;
    void forget_image(Pid /*pid*/, ImageId /*image*/) override {}
    [[nodiscard]] std::uint64_t lost_image_events() const override { return 0; }
    [[nodiscard]] std::span<trace_slot> slots() const override { return slots_; }
    bool forget_block(const block_key& /*key*/, std::uint64_t /*born*/) override { return true; }
    void erase_blocks(const std::function<bool(TraceId)>& /*is_dead*/) override {}
    [[nodiscard]] std::vector<std::pair<spill_key, spill_entry>> spills() const override { return {}; }
    void erase_spills(TraceId /*trace*/) override {}
    void set_runtime(TraceId /*trace*/, const std::optional<runtime_layout>& /*layout*/) override {}
    int follow_kernel_pages(Pid /*pid*/, std::uint32_t /*slot*/) override { return 0; }
    void forget_kernel_pages(Pid /*pid*/, std::uint32_t /*slot*/, TraceId /*trace*/) override {}
    std::vector<std::pair<spill_key, kernel_site>> kernel_sites(TraceId /*trace*/, Duration /*age*/) override {
        return {};
    }
    void set_movable_code(TraceId /*trace*/, const std::optional<movable_code>& /*code*/) override {}
    bool set_guard(Pid /*pid*/, const std::optional<code_guard>& /*guard*/) override { return true; }
    bool set_breakpoints(std::uint32_t /*slot*/, std::span<const Breakpoint> /*breakpoints*/) override { return true; }
    void stop_guarding() override {}
    void report_new_code_to_holder() override {}
    [[nodiscard]] FaultEvents link_page_faults(Pid /*thread*/) const override { return {}; }
    int follow_pages(Pid /*pid*/, std::uint32_t /*slot*/) override { return 0; }
    int follow_ranges(std::uint32_t /*slot*/) override { return 0; }
    void forget_pages(Pid /*pid*/, std::uint32_t /*slot*/) override {}

    [[nodiscard]] int urgent_fd() const override { return -1; }
    void follow_mappings(bool /*enabled*/) override {}
    std::vector<Event> take(Instant horizon) override;

  private:
    template <typename Record>
    void send(event_kind kind, ImageId image, Record record);
    void begin_image(FakeProcess& process, std::uint32_t flags);

    FakeClock& clock_;
    FakeUprobes& uprobes_;
    KernelFeatures features_{.probes = ProbeMechanism::Session, .rss_hook = RssHook::Tracepoints};
    mutable std::vector<trace_slot> slots_{256};

    mutable std::mutex mutex_;
    std::map<Pid, FakeProcess> processes_;
    std::uint32_t last_image_ = 0;
    std::vector<std::vector<std::byte>> sent_;
    std::vector<std::vector<std::byte>> taken_;
};

class FakeProc final : public Proc {
  public:
    FakeProc(Errands& errands, const FakeKernel& kernel) : Proc(errands), kernel_(kernel) {}

    std::optional<ProcessStatus> status(Pid thread) override {
        return kernel_.image_of(thread) ? std::optional(ProcessStatus{.process = thread}) : std::nullopt;
    }
    std::vector<Pid> threads(Pid pid) override { return {pid}; }
    [[nodiscard]] std::optional<Duration> cpu_time(Pid pid) const override { return kernel_.cpu_time(pid); }
    double cpu_share(Pid /*pid*/) override { return 1; }
    std::optional<std::vector<std::string>> cmdline(Pid /*thread*/, std::size_t /*limit*/) override { return {}; }
    std::optional<Labels> labels(Pid pid) override { return read_labels ? ask(pid, read_labels) : std::nullopt; }
    std::optional<std::uint64_t> pss_bytes(Pid /*thread*/) override { return {}; }
    bool has_spare_descriptors(std::size_t /*count*/) override { return true; }
    std::uint64_t own_anonymous_bytes() override { return own_bytes; }

    std::function<Labels()> read_labels;  // runs as an errand
    std::uint64_t own_bytes = 0;

  private:
    const FakeKernel& kernel_;
};

/// Every image has one allocator with one probe.
class FakeLibrary final : public CodeLibrary {
  public:
    std::unique_ptr<ImageCode> open(Pid thread, NameSources& names) override;
    void trim(Instant /*time*/) override {}

    std::function<void(Pid)> before_open = [](Pid /*pid*/) {};
};

/// All of the above, with a governor under the default budget.
struct FakeMachine {
    FakeClock clock;
    FakeUprobes uprobes;
    FakeKernel kernel{clock, uprobes};
    std::mutex state;
    Errands errands{state, 1h};
    FakeProc proc{errands, kernel};
    FakeLibrary library;
    Governor governor{uprobes, clock, budget_limits(kDefaultBudget, ProbeMechanism::Session, 64), 1};

    Machine parts() { return {kernel, kernel, proc, library, clock, &uprobes, &governor}; }
    bool probed(Pid pid) { return !uprobes.slots_of(pid).empty(); }
};

}  // namespace heaptap::test
