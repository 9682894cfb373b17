#pragma once

#include <regex.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace heaptap {

/// The patterns of `--skip-frames`: POSIX extended, as in `grep -E`. std::regex would recurse once per character, and
/// names can be of any length.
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
