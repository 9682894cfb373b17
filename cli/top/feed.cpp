#include "cli/top/feed.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/timestamp.h"
#include "base/units.h"
#include "callers/frame_names.h"
#include "snapshot/snapshot_json.h"

namespace heaptap::top {
namespace {

using Verb = Action::Verb;

constexpr std::size_t kMaxActions = 8;  // queued; bounds the effect of a key that is held down
constexpr std::chrono::milliseconds kNoticeable{150};

/// `heaptap-20260301T121000Z.json`, or with a number if that exists.
std::string unused_file_name(WallTime time) {
    std::string stamp = format_timestamp(time);
    stamp.erase(stamp.find('.'));
    std::erase_if(stamp, [](char letter) { return letter == '-' || letter == ':'; });
    std::string name = fmt::format("heaptap-{}Z.json", stamp);
    for (int number = 2; std::filesystem::exists(std::filesystem::symlink_status(name)); number++) {
        name = fmt::format("heaptap-{}Z-{}.json", stamp, number);
    }
    return name;
}

}  // namespace

Feed::Feed(Source& source, Settings settings)
    : source_(source),
      settings_(std::move(settings)),
      latest_{source.origin(), source.live(), source.snapshot({.sites = false})},
      thread_([this](const std::stop_token& token) { work(token); }) {}

void Feed::update(Model& model, View& view) {
    news_.clear();
    const Model old = model;  // so that a large snapshot is freed outside the lock
    const std::lock_guard lock(mutex_);
    model = latest_;
    // Show progress only after a delay, or it would flicker at every refresh.
    if (busy_since_ && now() - *busy_since_ >= kNoticeable) model.progress = progress_;
    if (view.paused) {
        model.overview = old.overview;
        if (old.detail && model.detail && old.detail->key == model.detail->key) model.detail = old.detail;
    }
    if (message_) view.message = *std::exchange(message_, std::nullopt);
}

Duration Feed::patience() const {
    const std::lock_guard lock(mutex_);
    return busy_since_ ? kNoticeable : kForever;
}

std::uint64_t Feed::refreshes() const {
    const std::lock_guard lock(mutex_);
    return refreshes_;
}

void Feed::follow(std::optional<RowKey> process, bool paused) {
    const std::lock_guard lock(mutex_);
    followed_ = process;
    paused_ = paused;
    asked_.notify_one();
}

void Feed::perform(const Action& action) {
    const std::lock_guard lock(mutex_);
    if (actions_.size() < kMaxActions) actions_.push_back(action);
    asked_.notify_one();
}

template <typename Change>
void Feed::publish(Change change) {
    const Model old = latest_;
    const std::lock_guard lock(mutex_);
    change();
    busy_since_.reset();
    news_.ring();
}

void Feed::announce(std::string progress) {
    const std::lock_guard lock(mutex_);
    progress_ = std::move(progress);
    if (busy_since_) return;
    busy_since_ = now();
    news_.ring();
}

void Feed::work(const std::stop_token& token) {
    Instant due = now() + settings_.interval;
    std::optional<RowKey> followed;
    while (true) {
        std::unique_lock lock(mutex_);
        const bool paused = paused_;
        const bool refreshing = source_.live() && !paused;
        asked_.wait_until(lock, token, refreshing ? due : now() + kForever,
                          [&] { return !actions_.empty() || followed_ != followed || paused_ != paused; });
        const std::deque<Action> actions = std::exchange(actions_, {});
        followed = followed_;
        lock.unlock();

        for (const Action& action : actions) {
            if (action.verb == Verb::Save || !token.stop_requested()) carry_out(action);
        }
        if (token.stop_requested() && actions.empty()) return;
        if (token.stop_requested()) continue;
        const Instant start = now();
        const bool is_due = refreshing && start >= due;
        refresh(is_due || !actions.empty(), followed);
        // Snapshots that take long get at most half of a CPU.
        if (is_due) due = start + std::max<Duration>(settings_.interval, 2 * (now() - start));
    }
}

void Feed::carry_out(const Action& action) {
    Message outcome;
    try {
        if (action.verb == Verb::Save) {
            announce("Saving a snapshot...");
            const SharedSnapshot snapshot = with_sites(std::nullopt);
            OutputFile file(unused_file_name(snapshot->time));
            save_snapshot(*snapshot, file);
            outcome = {"Saved " + file.path()};
        } else if (action.verb == Verb::Explain) {
            announce("Placing probes...");
            source_.explain(action.pid);
            outcome = {
                fmt::format("Explaining pid {} for {}.", raw(action.pid), format_duration(kRequestedExplanationTime))};
        } else {
            const bool on = action.verb == Verb::StartTrace;
            announce(on ? "Placing probes..." : "Removing probes...");
            source_.set_tracing(action.pid, on);
            outcome = {on ? fmt::format("Tracing pid {}. Press t to stop.", raw(action.pid))
                          : fmt::format("Stopped tracing pid {}. Its figures stay as they are.", raw(action.pid))};
        }
    } catch (const std::exception& error) {
        outcome = {error.what(), true};
    }
    publish([&] { message_ = outcome; });
}

SharedSnapshot Feed::with_sites(std::optional<Pid> pid) {
    Instant next_word;
    std::string current;
    const auto progress = [&](std::string_view module, std::size_t done, std::size_t total) {
        if (module == current && now() < next_word) return;  // it is called for every frame
        current = module;
        next_word = now() + kNoticeable;
        announce(fmt::format("Reading names from {} ({}%)...", base_name(module),
                             done * 100 / std::max<std::size_t>(total, 1)));
    };
    return source_.snapshot({.pid = pid, .naming = {.progress = progress}});
}

void Feed::refresh(bool overview, std::optional<RowKey> process) {
    std::string failure = overview ? "" : latest_.failure;
    std::shared_ptr<const Detail> detail = latest_.detail;
    try {
        if (overview) {
            const SharedSnapshot snapshot = source_.snapshot({.sites = false});
            publish([&] { latest_.overview = snapshot; });
        }
        if (process && (overview || !detail || detail->key != process)) {
            const Process* listed = find_process(*latest_.overview, *process);
            const bool traced = listed != nullptr && (has_trace(*listed) || listed->verdict);
            detail =
                traced ? std::make_shared<Detail>(with_sites(pid_of(*process)), *process, settings_.callers.skip_frames)
                       : nullptr;
        }
    } catch (const std::exception& error) {
        failure = error.what();
    }
    publish([&] {
        latest_.detail = process ? detail : nullptr;
        latest_.failure = failure;
        refreshes_ += overview ? 1 : 0;
    });
}

}  // namespace heaptap::top
