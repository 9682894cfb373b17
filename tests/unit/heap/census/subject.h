#pragma once

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "heap/census/census.h"
#include "support/child.h"
#include "support/paths.h"

namespace heaptap::census {

/// A program that prints a line when it is ready, and then waits in `read`.
class Subject : public test::Child {
  public:
    explicit Subject(const test::Arguments& arguments) : Child(without_huge_pages(arguments)) {
        EXPECT_EQ(read_line(), "ready");
    }

    void wait_for_read() const {
        const std::string waits = std::to_string(SYS_read) + " ";
        EXPECT_TRUE(test::eventually([&] { return test::read_text(proc("syscall")).starts_with(waits); }));
    }

    Result look(Request request = {}) {
        request.open_program = [](const Mapping& mapping) {
            return Fd(open(mapping.path.c_str(), O_RDONLY | O_CLOEXEC));
        };
        wait_for_read();
        return taker_.look(request);
    }

    [[nodiscard]] std::string proc(const std::string& file) const { return "/proc/" + pid_text() + "/" + file; }

    /// A line of a file in /proc that counts kB.
    [[nodiscard]] std::uint64_t bytes(const std::string& file, const std::string& field) const {
        const std::string text = test::read_text(proc(file));
        return std::stoull(text.substr(text.find("\n" + field + ":") + field.size() + 2)) * 1024;
    }

  private:
    /// Where huge pages are always on, khugepaged raises the RSS of an idle process between a look and its check.
    static const test::Arguments& without_huge_pages(const test::Arguments& arguments) {
        prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);  // children inherit it
        return arguments;
    }

    CensusTaker taker_{[this] { return std::make_shared<ProcessMemory>(Pid{pid()}); }};
};

/// Its place, or the name of its elements.
inline std::string type_of(const Finding& finding) {
    return finding.elements.blocks == 0 ? finding.place : finding.elements.name.label();
}

inline std::vector<std::string> path_of(const Finding& finding) {
    std::vector<std::string> labels;
    std::ranges::transform(finding.path, std::back_inserter(labels),
                           [](const BlockName& name) { return name.label(); });
    return labels;
}

/// The largest that fits. Throws if there is none.
inline const Finding& finding_of(const Result& result, MemoryKind kind, std::string_view type) {
    const auto found = std::ranges::find_if(
        result.findings, [&](const Finding& each) { return each.kind == kind && type_of(each).starts_with(type); });
    if (found == result.findings.end()) throw std::runtime_error("no finding of " + std::string(type));
    return *found;
}

}  // namespace heaptap::census
