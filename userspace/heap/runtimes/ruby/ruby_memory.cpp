// From 3.1, Ruby maps aligned pages for its objects: gc.c, later gc/default/default.c. Before that they come from
// malloc.
#include "heap/runtimes/ruby/ruby.h"

namespace heaptap::ruby {
namespace {

/// A page begins with a pointer to its record, which points back at the page's first slot.
bool is_ruby_page(MemoryReader& memory, std::uint64_t page) {
    constexpr std::uint64_t kMaxSlotBytes = 2048;
    const std::uint64_t record = word_at(memory, page);
    if (!is_pointer(record) || record - page < kMaxSlotBytes) return false;
    return std::ranges::any_of(words_at<10>(memory, record),
                               [&](std::uint64_t word) { return word > page && word <= page + kMaxSlotBytes; });
}

class RubyFinder final : public MemoryFinder {
  public:
    explicit RubyFinder(std::uint64_t page_bytes) : page_bytes_(page_bytes) {}

    void find(MemoryReader& memory, const std::vector<AddressRange>& unclaimed, RuntimeMap& map) override {
        map.runtimes.insert(&kRuntime);
        std::vector<AddressRange> runs;
        for (const AddressRange piece : unclaimed) {
            for (std::uint64_t page = round_up(piece.start, page_bytes_); page + page_bytes_ <= piece.end;) {
                const std::uint64_t end = end_of_run(memory, page, piece.end);
                if (!runs.empty() && runs.back().end == page) {
                    runs.back().end = end;
                } else if (end > page) {
                    runs.push_back({page, end});
                }
                page = end > page ? end : next_resident_page(memory, {page + page_bytes_, piece.end});
            }
        }
        runs_ = std::move(runs);
        for (const AddressRange run : runs_) map.add(run, kRubyHeap);
    }

  private:
    /// A run of pages that the last look found is checked only at its ends.
    std::uint64_t end_of_run(MemoryReader& memory, std::uint64_t page, std::uint64_t limit) const {
        if (!is_ruby_page(memory, page)) return page;
        const AddressRange* known = find_containing(runs_, page);
        const std::uint64_t end = known == nullptr ? page : std::min(known->end, round_down(limit, page_bytes_));
        return end > page && is_ruby_page(memory, end - page_bytes_) ? end : page + page_bytes_;
    }

    std::uint64_t next_resident_page(MemoryReader& memory, AddressRange rest) const {
        if (rest.start >= rest.end || memory.resident_bytes({rest.start, rest.start + 1}) != 0) return rest.start;
        const std::vector<AddressRange> resident = memory.resident_ranges(rest);
        return resident.empty() ? rest.end : round_up(resident.front().start, page_bytes_);
    }

    std::uint64_t page_bytes_;
    std::vector<AddressRange> runs_;  // in the last look
};

}  // namespace

std::unique_ptr<MemoryFinder> recognise(const ModuleFile& loaded) {
    if (!loaded.symbols.find("ruby_init")) return nullptr;
    const auto version = loaded.symbols.value_of<std::array<int, 2>>("ruby_api_version");
    return std::make_unique<RubyFinder>(version && *version < std::array{3, 2} ? 16 << 10 : 64 << 10);
}

}  // namespace heaptap::ruby
