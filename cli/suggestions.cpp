#include "cli/suggestions.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/text.h"
#include "cli/arguments.h"

namespace heaptap::cli {
namespace {

/// Other tools' names for heaptap's commands.
constexpr std::array<std::pair<std::string_view, std::string_view>, 9> kOtherNames{{{"trace", "attach"},
                                                                                    {"record", "run"},
                                                                                    {"print", "report"},
                                                                                    {"show", "report"},
                                                                                    {"analyze", "report"},
                                                                                    {"compare", "diff"},
                                                                                    {"serve", "daemon"},
                                                                                    {"help", "--help"},
                                                                                    {"version", "--version"}}};

std::size_t edit_distance(std::string_view from, std::string_view to) {
    std::vector<std::size_t> row(to.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : from) {
        std::size_t diagonal = row[0]++;
        for (std::size_t column = 1; column < row.size(); column++) {
            const std::size_t replaced = diagonal + (letter == to[column - 1] ? 0 : 1);
            diagonal = std::exchange(row[column], std::min({replaced, row[column] + 1, row[column - 1] + 1}));
        }
    }
    return row.back();
}

/// Empty if none is close.
std::string closest(std::string_view word, const std::vector<std::string>& names) {
    constexpr std::size_t kMaxEdits = 2;
    const std::string lower = lower_case(word);
    const auto distance = [&](const std::string& name) {
        return lower.size() > 2 && name.starts_with(lower) ? 1 : edit_distance(lower, name);
    };
    const auto best = std::ranges::min_element(names, {}, distance);
    return best != names.end() && distance(*best) <= kMaxEdits && distance(*best) < word.size() ? *best : "";
}

}  // namespace

UsageError unknown_command(const CLI::App& app, std::string_view word) {
    std::vector<std::string> names;
    for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
    std::string guess = looks_like_pids(word) ? "attach " + printable(word) : closest(word, names);
    for (const auto& [other, own] : kOtherNames) {
        if (lower_case(word) == other) guess = own;
    }
    if (!guess.empty())
        return UsageError("there is no command '{}'; did you mean `heaptap {}`?", printable(word), guess);
    return UsageError("there is no command '{}'; the first word must be one of {}", printable(word),
                      fmt::join(names, ", "));
}

UsageError unexpected_word(const CLI::App& command, std::string_view word) {
    const std::string help = fmt::format("`heaptap {} --help`", command.get_name());
    if (!word.starts_with('-')) {
        const bool selects = command.get_option_no_throw("--comm") != nullptr;
        return UsageError("'{}' was not expected; {}", printable(word),
                          selects ? "--pid or --comm picks a process" : "see " + help);
    }
    std::vector<std::string> names;
    for (const CLI::Option* option : command.get_options()) {
        names.insert(names.end(), option->get_lnames().begin(), option->get_lnames().end());
    }
    const std::string_view option = word.substr(0, word.find('='));
    const std::string guess = closest(option.substr(std::min(option.find_first_not_of('-'), option.size())), names);
    return UsageError("unknown option {}; {}", printable(option),
                      guess.empty() ? help + " lists them" : fmt::format("did you mean --{}?", guess));
}

}  // namespace heaptap::cli
