#include "system/helper/opener.h"

#include <sys/mman.h>

#include <array>
#include <csignal>

#include "base/error.h"
#include "system/process/proc_files.h"

namespace heaptap {
namespace {

constexpr Duration kMaxIdleWhileStopped = std::chrono::seconds(1);
constexpr Duration kMaxIdleOnFileSystem = std::chrono::milliseconds(1800);

Fd make_status_file() {
    Fd file(memfd_create("opener status", MFD_CLOEXEC));
    if (!file) throw Error("{}", errno_text());
    return file;
}

}  // namespace

Opener::Opener(std::string_view name)
    : status_file_(make_status_file()), process_(name, std::array{status_file_.get()}) {}

Opener::~Opener() {
    hang_up();
    if (status().place != Place::None) process_.kill();
}

OpenerStatus Opener::status() const {
    OpenerStatus status;
    return pread(status_file_.get(), &status, sizeof status, 0) == sizeof status ? status : OpenerStatus();
}

Duration Opener::cpu_time() const {
    const auto child = static_cast<Pid>(status().child);
    return read_cpu_time(process_.pid()).value_or(Duration::zero()) +
           (child == Pid{0} ? Duration::zero() : read_cpu_time(child).value_or(Duration::zero()));
}

bool Opener::is_stopped() const {
    const auto stopped = [](Pid pid) { return read_status(pid).value_or(ProcessStatus()).stopped; };
    return stopped(process_.pid()) || stopped(static_cast<Pid>(status().child));
}

void Opener::hang_up() {
    const auto child = static_cast<pid_t>(status().child);
    if (child != 0 && getpgid(child) == raw(process_.pid())) kill(child, SIGKILL);
    process_.hang_up();
}

std::optional<Watchdog::Stall> Watchdog::check() {
    const Duration before = std::exchange(cpu_time_, opener_.cpu_time());
    idle_ = cpu_time_ == before ? idle_ + kInterval : Duration::zero();
    if (idle_ >= kMaxIdleWhileStopped && opener_.is_stopped()) return Stall::Stopped;
    if (idle_ >= kMaxIdleOnFileSystem && opener_.status().place != Place::None) return Stall::OnFileSystem;
    return idle_ >= max_idle_ ? std::optional(Stall::Idle) : std::nullopt;
}

}  // namespace heaptap
