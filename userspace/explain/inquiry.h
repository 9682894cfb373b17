#pragma once

#include "explain/curves.h"
#include "explain/sighting.h"

namespace heaptap {

/// Works out from looks at one image whether its memory grows, what that memory is, and which stack it comes from.
/// Sizes and rates come from the looks alone; witnesses only name the stack.
class Inquiry {
  public:
    /// `heap_growth` is what the allocators' tables show, in bytes a second, once that can be told.
    void add(const Sighting& sighting, std::optional<double> heap_growth);
    /// No more looks will come.
    void give_up(std::string reason) { failure_ = std::move(reason); }

    /// Fills in the verdict, the findings and the census. Without `stack_of`, no finding has a stack.
    void describe(Process& process, const StackOf& stack_of, const StackTable* stacks = nullptr) const;
    /// Who the latest look was at, without the above.
    [[nodiscard]] std::optional<Process> subject() const;

  private:
    enum class Total : std::uint8_t { Private, InUse, Runtime };

    struct Lead {
        census::Key key{};
        Finding finding;
        bool is_blocks = false;  // so that only a look at the pointer graph shows it
        bool is_shared = false;  // other roots reach most of it
        std::map<Witness::Origin, Ballot> ballots;
        Ballot in_containers;  // the faults in its large blocks
        Course course;
        bool is_being_filled = false;
        bool changes_holder = false;
    };

    static std::vector<Lead> leads_of(const Sighting& sighting, const Process& described);
    [[nodiscard]] std::vector<Lead> judged_leads() const;
    [[nodiscard]] bool can_tell() const;
    /// Of all blocks, by the quick looks: malloc's and a runtime's.
    [[nodiscard]] double growth_of_heaps() const;
    void judge_blocks(std::vector<Lead>& leads) const;
    void judge_changing_holder(std::vector<Lead>& leads) const;
    void judge_filling(std::vector<Lead>& leads) const;
    /// Returns the evidence for it.
    static std::string give_stack(Finding& finding, const Lead& lead, Witness::Origin origin, const StackOf& stack_of,
                                  const StackTable* stacks);
    [[nodiscard]] Finding conclude(const Lead& lead, const StackOf& stack_of, const StackTable* stacks) const;
    void give_verdict(Process& process, const std::vector<Lead>& leads) const;

    Curves<Total> totals_;
    Curves<census::Key> block_curves_;
    Curves<census::Key> other_curves_;
    std::optional<double> heap_growth_;
    std::optional<double> rss_growth_;
    std::optional<Process> latest_;  // without its findings, but with the census of the latest graph
    std::vector<Lead> block_leads_;
    std::vector<Lead> other_leads_;
    std::optional<std::string> failure_;
};

}  // namespace heaptap
