#pragma once

#include <gmock/gmock.h>

#include "snapshot/snapshot_json.h"
#include "support/child.h"
#include "support/paths.h"
#include "system/process/proc_files.h"

namespace heaptap::test {

using testing::AllOf;
using testing::Contains;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

/// What glibc sets aside for an order, and for a session with its cookie.
constexpr Bytes kOrderBytes = 112;
constexpr Bytes kSessionBytes = 48 + 208;

/// A running tests/programs/looks/estate.cpp.
class Estate : public Child {
  public:
    explicit Estate(const Arguments& command = {program_path("estate")}, const std::string& folder = {})
        : Child(command, folder) {
        ask("order 20000");
        ask("lose 20000");
    }

    [[nodiscard]] Pid id() const { return Pid{pid()}; }
    std::uint64_t number(std::string_view line) { return std::stoull(ask(line)); }
};

inline Outcome run_census(Arguments arguments) {
    arguments.insert(arguments.begin(), {heaptap_path(), "census"});
    return run(arguments);
}

/// Of a census that must succeed.
inline Snapshot census_snapshot(Arguments arguments) {
    arguments.insert(arguments.end(), {"--format", "json"});
    const Outcome outcome = run_census(arguments);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return parse_snapshot(outcome.out);
}

inline Process census_of(const Arguments& arguments) { return census_snapshot(arguments).processes.at(0); }

inline Finding finding_of_type(const Process& process, const std::string& type) {
    const auto found = std::ranges::find(process.findings, type, &Finding::type);
    if (found == process.findings.end()) throw std::runtime_error("no finding has the type " + type);
    return *found;
}

inline std::uint64_t size_in(Pid pid, std::string_view file, std::string_view label) {
    return parse_kibibytes(read_text(proc_path(pid, file)), label).value();
}

inline bool waits_in_a_call(Pid thread) {
    return eventually([&] { return read_text(proc_path(thread, "syscall")).find("0x") != std::string::npos; });
}

}  // namespace heaptap::test
