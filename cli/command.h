#pragma once

#include <CLI/App.hpp>
#include <cstdio>
#include <functional>
#include <string>
#include <vector>

namespace heaptap::cli {

enum ExitStatus : int { kSuccess = 0, kFailure = 1, kUsage = 2, kThresholdExceeded = 3 };

/// A subcommand: its options, and what to do once they are parsed. `run` returns the exit status or throws Error.
struct Command {
    CLI::App* options = nullptr;
    std::function<int()> run;
    int failure_status = kFailure;
    int usage_status = kUsage;
    /// If set, takes what follows `--`. CLI11 would split a word such as `[a,b]`.
    std::vector<std::string>* trailing_words = nullptr;
    bool takes_files = false;  // its positional arguments are files, whose names may be numbers
};

/// Prints a message on standard error.
inline void mention(const std::string& message) { std::fputs(("heaptap: " + message + "\n").c_str(), stderr); }

}  // namespace heaptap::cli
