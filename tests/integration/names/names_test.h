#pragma once

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "callers/callers.h"
#include "callers/frame_names.h"
#include "support/tracing/queries.h"
#include "support/tracing/trace.h"

namespace heaptap::test {

struct NamesTest : testing::Test {
    /// The program that the variable names, or else the usual one. scripts/test-runtimes tries other versions.
    static std::string runtime(const char* variable, const char* usual) {
        const char* chosen = secure_getenv(variable);
        return chosen != nullptr ? chosen : usual;
    }
    static std::string source(std::string_view name) {
        return source_path(fmt::format("tests/programs/names/{}", name));
    }

    /// The site that has so many live bytes, or at most a header's worth more.
    static const Site& site_of_size(const Snapshot& snapshot, Bytes bytes) {
        for (const Site& site : heap_of(snapshot.processes.at(0)).sites) {
            if (site.live_bytes >= bytes && site.live_bytes < bytes + 100) return site;
        }
        throw std::runtime_error(fmt::format("no site has {} live bytes", bytes));
    }
    /// As `function file:line`, innermost first.
    static std::vector<std::string> script_frames(const Snapshot& snapshot, const Site& site) {
        std::vector<std::string> frames;
        for (const FrameId id : site.stack) {
            const Frame& frame = snapshot.frame(id);
            if (is_script(frame)) frames.push_back(fmt::format("{} {}", *frame.function, frame_place(frame)));
        }
        return frames;
    }
    static std::vector<std::string> top_names(const Snapshot& snapshot, std::size_t count) {
        const std::vector<Caller> callers = CallerIndex(snapshot).callers(heap_of(snapshot.processes.at(0)));
        std::vector<std::string> names;
        for (const Caller* caller : top_callers(callers, Metric::Live, count)) names.push_back(caller->name);
        return names;
    }

    void shell(const std::string& command) const {
        const Outcome outcome = run({"sh", "-ec", command, source("")}, folder.path());
        ASSERT_EQ(outcome.status, 0) << outcome.err;
    }

    TemporaryFolder folder;
};

}  // namespace heaptap::test
