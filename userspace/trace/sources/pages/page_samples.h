#pragma once

#include <map>
#include <vector>

#include "base/address_range.h"
#include "heap/looks/witness.h"
#include "snapshot/snapshot.h"
#include "trace/sources/pages/residence.h"

namespace heaptap {

/// The sampled pages of one process, each with the stack that last made it resident, and the stacks of the threads
/// that it has started. A sample of level L stands for 2^L pages; see bpf/sources/page_sampling.h.
class PageSamples {
  public:
    // Past these two, the sample of pages is thinned, and the highest stack is forgotten.
    static constexpr std::size_t kMaxPages = 16384;
    static constexpr std::size_t kMaxThreadStacks = 8192;

    explicit PageSamples(std::uint32_t seed) : seed_(seed) {}

    /// Returns the site that answers for the pages: for those of a thread's own stack, the one that started it.
    SiteId add(const pages_event& event, SiteId site);

    /// The level below which nothing is kept. `add` raises it when the table is full.
    [[nodiscard]] std::uint32_t level() const { return level_; }
    /// Raising it drops the samples whose next fault would not be seen.
    void set_level(std::uint32_t level);
    [[nodiscard]] std::size_t size() const { return pages_.size(); }
    [[nodiscard]] bool empty() const { return pages_.empty() && threads_.empty(); }

    /// One for each sample.
    [[nodiscard]] std::vector<PageQuery> queries() const;
    /// Takes, for each of `queries()`, whether its page is resident. Returns the resident bytes of each site.
    std::map<SiteId, Bytes> settle(const std::vector<bool>& resident, Instant time);

    void list_witnesses(std::vector<Witness>& witnesses) const;

  private:
    enum class State : std::uint8_t {
        Promised,  // by a system call that may still be filling it
        Held,
        Missed,  // once, which may be through an mremap whose event has yet to come
    };
    struct Sample {
        std::uint64_t address = 0;
        Instant born;
        SiteId site{};
        SampleOrigin origin = SampleOrigin::Fault;
        State state = State::Held;
        std::uint8_t level = 0;
        std::uint8_t rank = 0;  // the highest level at which it is sampled
        bool seen = false;      // resident, at any look
        bool moved = false;     // so its present page may not be a sampled one

        [[nodiscard]] Bytes bytes() const;
    };
    struct ThreadStack {
        Sample top;
        std::uint64_t start = 0;
        std::uint32_t thread = 0;
    };

    [[nodiscard]] const ThreadStack* own_stack(const pages_event& event) const;
    void add_thread(const pages_event& event, Sample sample);
    void add_range(const pages_event& event, Sample sample);
    void put(std::uint64_t page, Sample sample, bool replaces);
    void move(AddressRange from, std::uint64_t to);
    void drop(std::uint64_t first_page, std::uint64_t end_page, bool only_moved = false);
    /// Returns whether to keep it.
    bool settle(Sample& sample, bool resident, Instant time);

    std::uint32_t seed_;
    std::uint32_t level_ = 0;
    std::map<std::uint64_t, Sample> pages_;         // by page number
    std::map<std::uint64_t, ThreadStack> threads_;  // by the end of the stack
    std::map<SiteId, Bytes> lost_;                  // what was seen to go
};

}  // namespace heaptap
