#include "cases.h"

#include <fmt/format.h>
#include <sys/prctl.h>

#include <algorithm>

namespace heaptap::test {

Snapshot trace_case(const Case& which) {
    // A huge page in an allocator's own tables would be growth that the probes cannot explain.
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    Arguments environment = which.environment;
    if (*which.allocator.preload != '\0') environment.push_back(fmt::format("LD_PRELOAD={}", which.allocator.preload));
    Arguments command = environment.empty() ? Arguments{} : joined({"env"}, environment);
    command.push_back(program_path("case_" + which.name + which.allocator.variant));
    Arguments options;
    if (which.sample_bytes) options = {"--sample-bytes", std::to_string(*which.sample_bytes)};

    Traced traced = trace(options, joined(command, which.arguments), program_path(""));
    EXPECT_EQ(traced.status, 0) << traced.err;
    EXPECT_EQ(traced.err.find("cannot be preloaded"), std::string::npos) << traced.err;
    for (const Process& process : traced.snapshot.processes) {
        if (!process.heap) continue;
        EXPECT_EQ(process.heap->caveats.sampled, which.sample_bytes.has_value()) << process.comm;
        EXPECT_FALSE(process.heap->caveats.windowed) << process.comm;
        for (const BlindSpot& spot : process.heap->blind_spots)
            ADD_FAILURE() << process.comm << ": " << spot.explanation;
        EXPECT_EQ(process.heap->lost_events, 0) << process.comm;
        EXPECT_TRUE(process.heap->from_start) << process.comm;
    }
    return std::move(traced.snapshot);
}

testing::AssertionResult stacks_hold(const Snapshot& snapshot, const std::vector<std::string>& functions) {
    const auto sites = sites_holding(snapshot, functions.front());
    if (sites.empty()) return testing::AssertionFailure() << "no stack holds " << functions.front();
    for (const Site* site : sites) {
        const auto stack = functions_in(snapshot, site->stack);
        auto rest = stack.begin();
        for (const std::string& function : functions) {
            rest = std::find(rest, stack.end(), function);
            if (rest == stack.end()) {
                return testing::AssertionFailure()
                       << fmt::format("{} is missing from {} ({})", function, fmt::join(stack, " < "), site->stack_end);
            }
            ++rest;
        }
    }
    return testing::AssertionSuccess();
}

testing::AssertionResult whole_stacks_hold(const Snapshot& snapshot, const std::vector<std::string>& functions) {
    for (const Site* site : sites_holding(snapshot, functions.front())) {
        if (site->stack_end == "root") continue;
        const auto stack = functions_in(snapshot, site->stack);
        return testing::AssertionFailure() << fmt::format("{} ends with {}", fmt::join(stack, " < "), site->stack_end);
    }
    return stacks_hold(snapshot, functions);
}

}  // namespace heaptap::test
