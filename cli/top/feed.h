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

/// Does everything that can take long on a thread of its own, so that keys never wait.
class Feed {
  public:
    /// Takes the first snapshot itself, and throws Error if there is none.
    Feed(Source& source, Settings settings);

    /// Readable when `update` has something new.
    [[nodiscard]] int fd() const { return news_.fd(); }
    /// How long to wait for `fd` at most, as progress is not announced through it.
    [[nodiscard]] Duration patience() const;
    /// A paused view keeps its figures, and takes only the sites of a process that it had none for.
    void update(Model& model, View& view);
    [[nodiscard]] std::uint64_t refreshes() const;

    /// Says whose sites are wanted, and whether refreshes are.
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
