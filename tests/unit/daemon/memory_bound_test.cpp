#include "daemon/memory_bound.h"

#include <gmock/gmock.h>

#include "base/units.h"
#include "support/daemon/running_daemon.h"

namespace heaptap::test {
namespace {

std::uint64_t size_after(std::string_view file, std::string_view key) {
    return parse_size(word_after(read_text(source_path(file)), key, "i\n"));
}

TEST(MemoryBound, LiesBelowTheLimitsOfTheUnitAndTheDaemonSet) {
    EXPECT_LT(kMaxDaemonTotalBytes, size_after("packaging/heaptap.service.in", "MemoryMax="));
    EXPECT_LT(kMaxDaemonTotalBytes, size_after("packaging/kubernetes/daemonset.yaml", "limits: {memory: "));
}

TEST(MemoryBound, IsTheOneInTheManual) {
    EXPECT_THAT(read_text(source_path("docs/daemon.md")),
                testing::AllOf(testing::HasSubstr("**" + format_count(kMaxDaemonTotalBytes >> 20U) + " MiB**"),
                               testing::HasSubstr("| " + format_count(kMaxDaemonTableBytes >> 20U) + " |")));
}

}  // namespace
}  // namespace heaptap::test
