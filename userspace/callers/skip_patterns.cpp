#include "callers/skip_patterns.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"

namespace heaptap {

SkipPatterns::SkipPatterns(const std::vector<std::string>& patterns) {
    for (const std::string& pattern : patterns) {
        auto compiled = std::make_unique<regex_t>();
        if (const int status = regcomp(compiled.get(), pattern.c_str(), REG_EXTENDED | REG_NOSUB)) {
            std::array<char, 128> reason{};
            regerror(status, compiled.get(), reason.data(), reason.size());
            throw UsageError("--skip-frames '{}' is not a regular expression as grep -E takes it: {}",
                             printable(pattern), reason.data());
        }
        patterns_.emplace_back(compiled.release());
    }
}

bool SkipPatterns::match(std::string_view name) const {
    return std::ranges::any_of(patterns_, [&](const auto& pattern) {
        return regexec(pattern.get(), std::string(name).c_str(), 0, nullptr, 0) == 0;
    });
}

void SkipPatterns::Free::operator()(regex_t* pattern) const {
    regfree(pattern);
    delete pattern;
}

}  // namespace heaptap
