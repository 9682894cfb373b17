#include "fake_machine.h"

namespace heaptap::test {
namespace {

constexpr int kFirstFakePid = 5'000'000;  // above any real one

class FakeCode final : public ImageCode {
  public:
    [[nodiscard]] std::unique_ptr<ImageCode> fork(Pid /*child*/, NameSources& /*names*/) const override {
        return std::make_unique<FakeCode>();
    }
    void set_live_thread(Pid /*thread*/) override {}
    void add(const Mapping& /*mapping*/) override {}
    void distrust_map() override {}
    std::optional<CodeSizes> refresh() override { return CodeSizes{}; }
    void add_stack_piece(const Event& /*event*/) override {}
    RawStack read_stack(const Event& /*event*/) override { return {}; }
    void keep_names_for(const RawStack& /*stack*/) override {}
    bool take_changed() override { return std::exchange(changed_, false); }
    [[nodiscard]] CodeSummary summary() const override {
        const ProbePlan plan{.allocator = "glibc", .with_return_probes = {.probes = {{.emulated = true}}}};
        return {.allocators = {{.file = {.changed = [] { return false; }}, .plan = std::make_shared<ProbePlan>(plan)}}};
    }

  private:
    bool changed_ = true;
};

image_identity identity_of(const FakeProcess& process, std::uint32_t flags) {
    const auto pid = static_cast<std::uint32_t>(raw(process.pid));
    return {.pid = pid, .live_thread = pid, .flags = flags | IMAGE_SELECTED, .process_start = pid};
}

}  // namespace

std::unique_ptr<ImageCode> FakeLibrary::open(Pid thread, NameSources& /*names*/) {
    before_open(thread);
    return std::make_unique<FakeCode>();
}

template <typename Record>
void FakeKernel::send(event_kind kind, ImageId image, Record record) {
    if (loses_event()) return;
    record.header = {kind, raw(image), static_cast<std::uint64_t>(clock_.now().time_since_epoch().count())};
    const auto bytes = std::as_bytes(std::span(&record, 1));
    sent_.emplace_back(bytes.begin(), bytes.end());
}

void FakeKernel::begin_image(FakeProcess& process, std::uint32_t flags) {
    const ImageId predecessor = std::exchange(process.image, ImageId{++last_image_});
    send(EVENT_IMAGE_BEGIN, process.image,
         image_begin_event{.identity = identity_of(process, flags), .predecessor = raw(predecessor)});
}

Pid FakeKernel::start(double calls, double growth) {
    const std::scoped_lock lock(mutex_);
    const auto pid = static_cast<Pid>(kFirstFakePid + processes_.size());
    begin_image(processes_[pid] = {.pid = pid, .growth = growth, .calls = calls}, 0);
    return pid;
}

Pid FakeKernel::fork(Pid parent) {
    const std::scoped_lock lock(mutex_);
    const auto pid = static_cast<Pid>(kFirstFakePid + processes_.size());
    const FakeProcess child{.pid = pid, .image = process(parent).image, .rss = process(parent).rss};
    begin_image(processes_[pid] = child, IMAGE_FORKED);
    return pid;
}

void FakeKernel::exec(Pid pid) {
    const std::scoped_lock lock(mutex_);
    send(EVENT_IMAGE_END, process(pid).image, image_end_event{.flags = IMAGE_EXECED});
    begin_image(process(pid), 0);
}

void FakeKernel::exit(Pid pid) {
    const std::scoped_lock lock(mutex_);
    send(EVENT_IMAGE_END, process(pid).image, image_end_event{});
    process(pid).running = false;
}

bool FakeKernel::run(Duration step) {
    const std::scoped_lock lock(mutex_);
    clock_.advance(step);
    bool alarmed = false;
    for (auto& [pid, each] : processes_) {
        if (!each.running) continue;
        each.rss += static_cast<Bytes>(each.growth * seconds(step));
        if (each.calls == 0) continue;
        each.cpu += step;
        const std::vector<std::uint32_t> slots = uprobes_.slots_of(pid);
        if (slots.empty()) continue;
        const double slowdown = each.calls * seconds(FakeUprobes::kTrap);
        const Duration trapped = from_seconds(seconds(step) * slowdown / (1 + slowdown));
        each.trapped += trapped;
        for (const std::uint32_t index : slots) {
            const std::atomic_ref alarm(slots_.at(index).meters[METER_HEAP].alarm_ns);
            if ((std::atomic_ref(slots_.at(index).meters[METER_HEAP].cost_ns) += trapped.count()) < alarm) continue;
            alarm = ~0ULL;
            alarmed = true;
        }
    }
    return alarmed;
}

Duration FakeKernel::cpu_time(Pid pid) const {
    const std::scoped_lock lock(mutex_);
    return processes_.at(pid).cpu;
}

std::vector<image_status> FakeKernel::scan() {
    before_scan();
    const std::scoped_lock lock(mutex_);
    std::vector<image_status> statuses;
    for (const auto& [pid, each] : processes_) {
        if (each.running)
            statuses.push_back({raw(each.image), 0, identity_of(each, 0), {.anonymous = each.rss, .max = each.rss}});
    }
    return statuses;
}

std::optional<ImageId> FakeKernel::image_of(Pid pid) const {
    const std::scoped_lock lock(mutex_);
    const FakeProcess& found = processes_.at(pid);
    return found.running ? std::optional(found.image) : std::nullopt;
}

std::vector<Event> FakeKernel::take(Instant /*horizon*/) {
    const std::scoped_lock lock(mutex_);
    taken_ = std::exchange(sent_, {});
    std::vector<Event> events;
    events.reserve(taken_.size());
    for (const auto& bytes : taken_) events.emplace_back(bytes);
    return events;
}

}  // namespace heaptap::test
