#include "trace/budget/governor_threads.h"

#include <sys/resource.h>

#include "system/helper/helper_process.h"

namespace heaptap {

GovernorThreads::GovernorThreads(Governor& governor, int alarm, std::function<void()> clear_alarm)
    : deciding_([this, &governor, alarm, clear_alarm = std::move(clear_alarm)](const std::stop_token& stop) {
          setpriority(PRIO_PROCESS, gettid(), kUrgentNiceness);
          for (Instant next = now(); !stop.stop_requested();) {
              // A window lasts only a few ticks, so act just after a tick, when the process's CPU time is up to date.
              if (wait_readable({alarm, governor.step_due().fd(), stop_.fd()}, next - now()))
                  std::this_thread::sleep_until(just_after_tick(now()));
              clear_alarm();
              const Duration wait = governor.step();
              next = just_after_tick(now() + wait);
          }
      }),
      placing_([this, &governor](const std::stop_token& stop) {
          setpriority(PRIO_PROCESS, gettid(), kUrgentNiceness);
          while (!stop.stop_requested()) {
              wait_readable({governor.placing_due().fd(), stop_.fd()}, kForever);
              governor.place_due();
          }
      }) {}

GovernorThreads::~GovernorThreads() {
    deciding_.request_stop();
    placing_.request_stop();
    stop_.ring();
}

}  // namespace heaptap
