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
    // Past kMaxPages the sample is thinned. Past kMaxThreadStacks the highest stack is forgotten.
    static constexpr std::size_t kMaxPages = 16384;
    static constexpr std::size_t kMaxThreadStacks = 8192;

    explicit PageSamples(std::uint32_t seed) : seed_(seed) {}

    /// Returns the site that is charged for the pages. For a thread's own stack, that is the site that started it.
    SiteId add(const pages_event& event, SiteId site);

    /// The lowest sampling level that is kept. `add` raises it when the table is full.
    [[nodiscard]] std::uint32_t level() const { return level_; }
    /// Raising the level drops the samples whose next fault would not be seen.
    void set_level(std::uint32_t level);
    [[nodiscard]] std::size_t size() const { return pages_.size(); }
    [[nodiscard]] bool empty() const { return pages_.empty() && threads_.empty(); }

    /// One query for each sample.
    [[nodiscard]] std::vector<PageQuery> queries() const;
    /// Takes, for each of `queries()`, whether its page is resident. Returns the resident bytes of each site.
    std::map<SiteId, Bytes> settle(const std::vector<bool>& resident, Instant time);

    void list_witnesses(std::vector<Witness>& witnesses) const;

  private:
    enum class State : std::uint8_t {
        Promised,  // by a system call that may still be filling the page
        Held,
        Missed,  // absent at one check, maybe because of an mremap whose event has not arrived yet
    };
    struct Sample {
        std::uint64_t address = 0;
        Instant born;
        SiteId site{};
        SampleOrigin origin = SampleOrigin::Fault;
        State state = State::Held;
        std::uint8_t level = 0;
        std::uint8_t rank = 0;  // the highest level at which it is sampled
        bool seen = false;      // found resident at some check
        bool moved = false;     // by mremap, so its current page may not be a sampled one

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
    /// Returns whether to keep the sample.
    bool settle(Sample& sample, bool resident, Instant time);

    std::uint32_t seed_;
    std::uint32_t level_ = 0;
    std::map<std::uint64_t, Sample> pages_;         // by page number
    std::map<std::uint64_t, ThreadStack> threads_;  // by the end of the stack
    std::map<SiteId, Bytes> lost_;                  // the bytes that were seen to leave RSS
};

}  // namespace heaptap
