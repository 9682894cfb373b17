#include "cli/arguments.h"

#include <unistd.h>

#include <CLI/CLI.hpp>
#include <charconv>

#include "base/error.h"
#include "base/text.h"

namespace heaptap::cli {
namespace {

constexpr std::string_view kPidSeparators = ", \t\r\n";

Pid parse_pid(std::string_view digits) {
    std::int32_t number = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
    if (error != std::errc{} || end != digits.end()) {
        throw UsageError(
            "'{}' is not valid as a process id; {}", printable(digits),
            digits.starts_with('-') ? "the list after --pid seems to be empty" : "give numbers such as 412,413");
    }
    if (number <= 0) throw UsageError("{} is no process id; ids start at 1", number);
    return Pid{number};
}

}  // namespace

CLI::Validator decimal() {
    const auto drop_leading_zeros = [](std::string& text) {
        while (text.size() > 1 && text[0] == '0' && std::isdigit(static_cast<unsigned char>(text[1]))) text.erase(0, 1);
        return std::string();
    };
    return {drop_leading_zeros, ""};
}

CLI::Validator one_of(const std::vector<std::string>& names) { return CLI::IsMember(names, CLI::ignore_case); }

bool is_off(std::string_view word) { return lower_case(word) == "off"; }

CLI::Option* add_pid_option(CLI::App& command, std::vector<std::string>& words, const std::string& help) {
    return command.add_option("-p,--pid", words, help)->type_name("PID,...")->allow_extra_args(false);
}

bool looks_like_pids(std::string_view word) {
    return word.find_first_not_of(kPidSeparators) != std::string_view::npos &&
           word.find_first_not_of("0123456789" + std::string(kPidSeparators)) == std::string_view::npos;
}

std::vector<Pid> parse_pids(const std::vector<std::string>& words) {
    std::vector<Pid> pids;
    for (const std::string_view word : words) {
        std::size_t start = word.find_first_not_of(kPidSeparators);
        if (start == std::string_view::npos) throw UsageError("--pid is empty; give numbers such as 412,413");
        while (start != std::string_view::npos) {
            const std::size_t end = word.find_first_of(kPidSeparators, start);
            const Pid pid = parse_pid(word.substr(start, end - start));
            if (std::ranges::count(pids, pid) == 0) pids.push_back(pid);
            start = word.find_first_not_of(kPidSeparators, end);
        }
    }
    return pids;
}

void join_pid_words(std::vector<std::string>& words, bool spare_files) {
    std::vector<std::string> joined;
    bool in_pids = false;  // the previous word holds pids
    for (std::string& word : words) {
        if (in_pids && looks_like_pids(word) && !(spare_files && access(word.c_str(), F_OK) == 0)) {
            joined.back() += "," + word;
            continue;
        }
        const bool follows_option = !joined.empty() && (joined.back() == "-p" || joined.back() == "--pid");
        in_pids = follows_option || word.starts_with("--pid=") || (word.starts_with("-p") && word.size() > 2);
        joined.push_back(std::move(word));
    }
    words = std::move(joined);
}

}  // namespace heaptap::cli
