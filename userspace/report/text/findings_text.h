// Findings as text, for `census`, `explain` and `report`. All of it is safe to print.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "report/text/paragraphs.h"
#include "snapshot/snapshot.h"

namespace heaptap {

/// For each finding of a process, the first bytes of a few of its blocks. No snapshot holds these.
using Peeks = std::vector<std::vector<std::string>>;

struct FindingsOptions {
    static constexpr std::size_t kDefaultLimit = 10;
    /// Up to the default, minor findings are left out, and only the first few come with all their evidence.
    std::size_t limit = kDefaultLimit;
    Peeks peeks;
};

/// Builds a numbered list of findings. The caller chooses which, and how much to say of each.
class FindingList {
  public:
    explicit FindingList(const Snapshot& snapshot) : snapshot_(snapshot) {}

    /// The next number, then `opening` and the finding's summary.
    void add(const Finding& finding, const std::string& opening = "");
    void add_remark(std::string text);
    void add_details(const Finding& finding);
    /// Says how many of all `findings` were left out, if any, and how to see them.
    void add_rest(std::size_t findings, std::optional<Bytes> bytes_left_out = std::nullopt);

    [[nodiscard]] std::size_t size() const { return size_; }
    /// The paragraphs since the last call.
    std::vector<Paragraph> take() { return std::exchange(paragraphs_, {}); }

  private:
    const Snapshot& snapshot_;
    std::vector<Paragraph> paragraphs_;
    std::size_t size_ = 0;
};

/// A numbered list in the order of `process.findings`, and a line on what it leaves out.
std::string findings_text(const Snapshot& snapshot, const Process& process, const FindingsOptions& options);

/// Its summary, in which long names lose their template arguments.
std::string short_summary(const Snapshot& snapshot, const Finding& finding);

/// Lines on a finding's path, stack, blocks, evidence and advice.
std::vector<std::string> finding_details(const Snapshot& snapshot, const Finding& finding);

/// `in use`, `free but resident` and so on
std::string_view kind_text(MemoryKind kind);

}  // namespace heaptap
