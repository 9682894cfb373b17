#include <gmock/gmock.h>

#include "integration/top/tmux/tmux.h"

namespace heaptap::test {
namespace {

TEST(TopWithoutSelector, WatchesEveryProcessAndTracesTheOneThatIsOpened) {
    Child service({program_path("leaky_service"), "300"});
    service.read_line();
    Tmux tmux;
    tmux.start_top("");
    tmux.wait_for("no heap is traced(.*\n)*.* watched +dash");

    const Outcome brief = run({"dd", "if=/dev/zero", "of=/dev/null", "bs=100M", "count=1"});
    ASSERT_EQ(brief.status, 0) << brief.err;
    tmux.wait_for("Ended +dd .* max RSS 10[0-9] MiB");

    tmux.press({"/", "leaky", "Enter"});
    tmux.wait_for("COMMAND\n.* watched +leaky_service");
    tmux.press({"Enter"});
    tmux.wait_for("(handle_request|remember_visitor)  leaky_service.c:[0-9]+");
    tmux.press({"Left"});
    tmux.wait_for(" 1 traced");
    tmux.press({"q"});
    EXPECT_EQ(tmux.exit_status(), 0);
}

}  // namespace
}  // namespace heaptap::test
