#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "heap/looks/census_client.h"
#include "heap/looks/sampled_look.h"

namespace heaptap {

/// An image that is to be looked at.
struct LookWish {
    std::uint32_t id = 0;  // chosen by the client, and never reused
    Pid pid{};
    bool wants_graph = false;
};

/// Requests looks and receives their results. It is called on the looker's thread.
class LookClient {
  public:
    virtual ~LookClient() = default;
    virtual std::vector<LookWish> look_wishes() = 0;
    virtual std::vector<Witness> witnesses_for(std::uint32_t id) = 0;
    virtual void take_look(std::uint32_t id, const SampledLook& sampled) = 0;
    /// Unless `for_good` is set, looks resume after a pause.
    virtual void take_failure(std::uint32_t id, const std::string& reason, bool for_good) = 0;
};

struct LookLimits {
    double time_share = 0.8;  // of wall time, for all images together
    std::size_t max_helpers = 64;
    /// Of one look. A watch takes many, so by default it takes a sample sooner than a single census does.
    std::optional<Bytes> memory_limit;
    LookSchedule::Terms terms;
    std::vector<std::string> debug_directories;
};

/// Takes looks at images, one at a time and on a thread of its own: often at first, and more rarely as time goes by.
class Looker {
  public:
    Looker(LookClient& client, LookLimits limits);
    Looker(const Looker&) = delete;
    Looker& operator=(const Looker&) = delete;
    ~Looker();

    /// Asks the thread to take a last look at each image and pause. Returns whether it did so within `patience`.
    bool finish(Duration patience);
    /// If `finish` has succeeded, goes on looking, with the same helpers and schedules.
    void resume();
    /// Cancels the current look and those that `finish` has asked for, and ends the helpers. Waits for no look.
    void cancel();

  private:
    struct Case {
        LookWish wish;
        LookSchedule schedule;
        Instant sizes_barred;  // after a failure, until when
        Instant graph_barred;
        Instant looked;
        int failures = 0;  // consecutive. Full looks count apart, so that a good quick look does not reset them
        int graph_failures = 0;
        std::vector<std::pair<Instant, Bytes>> counters;  // read since the last look
        std::unique_ptr<looks::CensusClient> helper;
    };

    struct Choice {
        Case* chosen = nullptr;
        census::Depth depth{};
        Instant due = Instant::max();
    };

    void work();
    void look_when_due();
    void take_last_looks();
    bool wait_for_resume();
    Choice next_look(Instant graphs_rested);
    void take_wishes();
    void look(Case& chosen, census::Depth depth);
    void deliver(Case& chosen, SampledLook sampled, Instant start);
    void note_failure(Case& chosen, census::Depth depth, const std::string& reason, bool for_good);
    void read_counters();
    void make_room();
    bool sleep_until(Instant time);

    LookClient& client_;
    LookLimits limits_;
    looks::HelperPool pool_;
    std::map<std::uint32_t, Case> cases_;
    Instant counters_due_;
    std::minstd_rand random_;
    Wakeup cancelled_;

    std::mutex mutex_;
    std::condition_variable changed_;
    bool finishing_ = false;
    bool finished_ = false;
    bool ending_ = false;
    std::jthread thread_;
};

}  // namespace heaptap
