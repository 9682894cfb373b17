#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "base/wakeup.h"
#include "cli/top/settings.h"
#include "cli/top/source.h"
#include "cli/top/view.h"

namespace heaptap::top {

/// Does all slow work on its own thread, so that key presses never wait.
class Feed {
  public:
    /// Takes the first snapshot itself, and throws Error if there is none.
    Feed(Source& source, Settings settings);

    /// Readable when `update` has something new.
    [[nodiscard]] int fd() const { return news_.fd(); }
    /// The timeout for waiting on `fd`, which does not signal progress updates.
    [[nodiscard]] Duration patience() const;
    /// A paused view keeps its figures, but still takes the sites of a newly selected process.
    void update(Model& model, View& view);
    [[nodiscard]] std::uint64_t refreshes() const;

    /// Sets the process whose sites are fetched, and whether refreshing is paused.
    void follow(std::optional<RowKey> process, bool paused);
    /// A snapshot that was asked for is saved even if the feed ends first.
    void perform(const Action& action);

  private:
    void work(const std::stop_token& token);
    void carry_out(const Action& action);
    void refresh(bool overview, std::optional<RowKey> process);
    SharedSnapshot with_sites(std::optional<Pid> pid);
    template <typename Change>
    void publish(Change change);
    /// Says what is under way, until the next `publish`.
    void announce(std::string progress);

    Source& source_;
    Settings settings_;
    Wakeup news_;
    mutable std::mutex mutex_;
    std::condition_variable_any asked_;
    Model latest_;  // only the feed's thread changes it
    std::optional<Message> message_;
    std::string progress_;
    std::optional<Instant> busy_since_;
    std::uint64_t refreshes_ = 0;
    std::deque<Action> actions_;
    std::optional<RowKey> followed_;
    bool paused_ = false;
    std::jthread thread_;
};

}  // namespace heaptap::top
