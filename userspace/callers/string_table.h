#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace heaptap {

/// Numbers strings from 0, in order of insertion. It makes no allocation per string, so that `top` can name 100,000
/// frames within one redraw.
class StringTable {
  public:
    std::uint32_t add(std::string_view text);

    [[nodiscard]] std::size_t size() const { return starts_.size() - 1; }
    /// Valid until the next `add`.
    std::string_view operator[](std::size_t number) const {
        return std::string_view(letters_).substr(starts_[number], starts_[number + 1] - starts_[number]);
    }

  private:
    static constexpr std::uint32_t kFree = UINT32_MAX;
    struct Slot {
        std::uint32_t number = kFree;
        std::uint32_t hash = 0;
    };

    void grow();

    std::string letters_;
    std::vector<std::size_t> starts_{0};
    std::vector<Slot> slots_;  // open addressing: the size is a power of two, and at most half are in use
};

}  // namespace heaptap
