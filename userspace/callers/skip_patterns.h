#pragma once

#include <regex.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace heaptap {

/// The patterns of `--skip-frames`: POSIX extended, as `grep -E` takes them. std::regex would recurse once for each
/// letter of a name, and names have no bound.
class SkipPatterns {
  public:
    /// Throws UsageError for a bad pattern.
    explicit SkipPatterns(const std::vector<std::string>& patterns);

    [[nodiscard]] bool match(std::string_view name) const;

  private:
    struct Free {
        void operator()(regex_t* pattern) const;
    };
    std::vector<std::unique_ptr<regex_t, Free>> patterns_;
};

}  // namespace heaptap
