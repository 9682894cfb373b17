#pragma once

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/syscall.h>

#include "heap/census/census.h"
#include "support/child.h"
#include "support/paths.h"

namespace heaptap::census {

/// A program that prints a line when it is ready, and then waits in `read`.
class Subject : public test::Child {
  public:
    explicit Subject(const test::Arguments& arguments) : Child(arguments) { EXPECT_EQ(read_line(), "ready"); }

    void wait_for_read() const {
        const std::string waits = std::to_string(SYS_read) + " ";
        EXPECT_TRUE(test::eventually([&] { return test::read_text(proc("syscall")).starts_with(waits); }));
    }

    Result look(Request request = {}) {
        request.open_program = [](const Mapping& mapping) {
            return Fd(open(mapping.path.c_str(), O_RDONLY | O_CLOEXEC));
        };
        wait_for_read();
        return surveyor_.look(request);
    }

    [[nodiscard]] std::string proc(const std::string& file) const { return "/proc/" + pid_text() + "/" + file; }

    /// A line of a file in /proc that counts kB.
    [[nodiscard]] std::uint64_t bytes(const std::string& file, const std::string& field) const {
        const std::string text = test::read_text(proc(file));
        return std::stoull(text.substr(text.find("\n" + field + ":") + field.size() + 2)) * 1024;
    }

  private:
    Surveyor surveyor_{[this] { return std::make_shared<ProcessMemory>(Pid{pid()}); }};
};

/// The largest that fits. Throws if there is none.
inline const Finding& finding_of(const Result& result, Kind kind, std::string_view type) {
    const auto found = std::ranges::find_if(
        result.findings, [&](const Finding& each) { return each.kind == kind && each.type.starts_with(type); });
    if (found == result.findings.end()) throw std::runtime_error("no finding of " + std::string(type));
    return *found;
}

}  // namespace heaptap::census
