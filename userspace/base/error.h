#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <stdexcept>
#include <string>
#include <system_error>

namespace heaptap {

/// A failure to show to the user. Its message names the cause and, where there is one, the cure.
class Error : public std::runtime_error {
  public:
    template <typename... Args>
    explicit Error(fmt::format_string<Args...> format, Args&&... args)
        : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

/// A mistake on the command line or in a config file.
class UsageError : public Error {
  public:
    using Error::Error;
};

inline std::string errno_text(int number = errno) { return std::generic_category().message(number); }

}  // namespace heaptap
