// Step 1, measure: turns the looks at one image into series. It judges nothing.
#pragma once

#include <map>

#include "heap/looks/sampled_look.h"
#include "trace/sources/options.h"

namespace heaptap {

class Recorder {
  public:
    void add(const SampledLook& sampled);
    /// The next successful look clears it.
    void note_failure(std::string reason) { facts_.failure = std::move(reason); }

    /// The hooks that could explain the memory that is rising.
    [[nodiscard]] HostHooks useful_hooks() const;
    /// Fills in the readings and the census. Without `stack_of`, there are no samples.
    void describe(Process& process, const StackOf& stack_of, const ThreadOf& thread_of = {}) const;
    /// The identity and the RSS of the process, as of the latest look.
    [[nodiscard]] std::optional<Process> subject() const;

  private:
    /// Sample groups without their stacks yet.
    using SampleKey = std::tuple<SiteId, SampleOrigin, std::optional<Bytes>>;
    using Samples = std::map<SampleKey, SampleGroup>;

    struct RegionPast {
        Bytes least_bytes = 0;
        bool has_gained = false;
    };
    struct Tracked {
        Part part;
        Samples samples;
        std::map<std::uint64_t, RegionPast> regions;  // by address
        int looks_absent = 0;
    };
    using Table = std::map<census::Key, Tracked>;

    static void begin_look(Table& table);
    static void note_regions(Tracked& tracked, const census::Finding& found);
    void note_first_look(const SampledLook& sampled);
    /// Null if this look has already reported the key.
    Tracked* track(Table& table, const census::Finding& found, const Finding& described);
    void add_totals(const census::Result& result, double time, bool has_holdings);
    void add_holders(const census::Result& result, const Process& described, double time);
    void add_outside_blocks(const census::Result& result, const Process& described, double time, bool has_holdings);
    void add_size_classes(const census::Result& result, double time);
    void add_copies(const looks::Look& look, double time);
    void add_samples(const SampledLook& sampled);
    [[nodiscard]] std::vector<const Tracked*> current_parts() const;

    std::optional<Instant> start_;
    Readings facts_;  // without totals and parts
    std::map<Measure, Series> totals_;
    Table by_holder_;
    Table outside_blocks_;
    Table by_size_;
    std::optional<Process> latest_;  // without findings; its census is from the last full look attempted
    Instant latest_time_;
    Instant holders_time_;
    bool has_full_look_ = false;
    Duration cost_of_looks_{};
    std::uint64_t holdings_read_ = 0;

    struct Inheritance {
        Bytes shared_bytes = 0;
        std::uint64_t page_faults = 0;
        Bytes copied_bytes = 0;
    };
    std::optional<Inheritance> inheritance_;
};

}  // namespace heaptap
