#include "system/process/process_access.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>

namespace heaptap {
namespace {

/// Reads this process, and unmaps one page between looking the pages up and copying them.
class OvertakenAccess final : public ProcessAccess {
  public:
    explicit OvertakenAccess(std::byte* page) : page_(page) {}

    [[nodiscard]] int memory() const override { return memory_.get(); }
    [[nodiscard]] int page_map() const override { return page_map_.get(); }
    std::vector<Mapping> mappings() override { return {}; }
    std::vector<SizedRange> sizes() override { return {}; }
    std::vector<ThreadState> threads() override { return {}; }

  private:
    bool copy_exclusive(std::uint64_t /*address*/, std::span<std::byte> /*into*/) override {
        munmap(page_, system_page_bytes());
        return false;
    }

    std::byte* page_;
    Fd memory_{open("/proc/self/mem", O_RDONLY | O_CLOEXEC)};
    Fd page_map_{open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC)};
};

TEST(ProcessAccess, APageThatIsUnmappedDuringACopyTakesNoOtherWithIt) {
    constexpr std::size_t kPages = 7;
    const std::size_t size = system_page_bytes();
    for (std::size_t hole = 0; hole < kPages; hole++) {
        std::vector<std::byte> copy(kPages * size);
        auto* pages = static_cast<std::byte*>(
            mmap(nullptr, copy.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
        std::fill_n(pages, copy.size(), std::byte{1});
        const auto start = reinterpret_cast<std::uint64_t>(pages);
        std::vector<std::pair<std::uint64_t, std::uint64_t>> missed;
        OvertakenAccess(pages + hole * size).copy_pages(start, copy, 0, [&](AddressRange run, PageState /*state*/) {
            missed.emplace_back(run.start - start, size_of(run));
        });
        EXPECT_EQ(missed, (decltype(missed){{hole * size, size}}));
        EXPECT_EQ(std::ranges::count(copy, std::byte{1}), (kPages - 1) * size);
        munmap(pages, copy.size());
    }
}

}  // namespace
}  // namespace heaptap
