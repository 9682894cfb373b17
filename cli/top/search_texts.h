#pragma once

#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"

namespace heaptap::top {

bool contains_ignoring_case(std::string_view text, std::string_view part);

/// The searchable text of each item of a list. It is stored contiguously, so that filtering many thousands of items is
/// one pass through memory.
class SearchTexts {
  public:
    /// Appends an item. No match reaches from one of its texts into the next.
    void add(std::initializer_list<std::string_view> texts);
    [[nodiscard]] bool contains(std::size_t item, std::string_view lower_case_part) const;

  private:
    std::string letters_;
    std::vector<std::size_t> starts_{0};
};

}  // namespace heaptap::top
