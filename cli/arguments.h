// Values on the command line, read as people type them.
#pragma once

#include <CLI/App.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "base/ids.h"

namespace heaptap::cli {

/// For `transform`. CLI11 alone would read 010 as eight.
CLI::Validator decimal();
/// For `transform`: one of `names`, in any letter case.
CLI::Validator one_of(const std::vector<std::string>& names);

/// An option that takes a decimal number of at least `least`.
template <typename Count>
CLI::Option* add_count_option(CLI::App& command, const std::string& name, Count& count, const std::string& help,
                              int least = 1) {
    return command.add_option(name, count, help)
        ->type_name("N")
        ->transform(decimal())
        ->check(CLI::Range(least, std::numeric_limits<int>::max()).description(""));
}

/// `off`, in any letter case.
bool is_off(std::string_view word);

/// `-p`, whose words are for `parse_pids`.
CLI::Option* add_pid_option(CLI::App& command, std::vector<std::string>& words, const std::string& help);
/// Whether `word` is decimal numbers, separated by commas or white space.
bool looks_like_pids(std::string_view word);
/// Throws UsageError.
std::vector<Pid> parse_pids(const std::vector<std::string>& words);
/// Turns `-p 1 2`, as from `-p $(pgrep ...)`, into `-p 1,2`. With `spare_files`, names of files are not joined.
void join_pid_words(std::vector<std::string>& words, bool spare_files);

}  // namespace heaptap::cli
