#include "system/process/mmap_lock.h"

#include <sys/resource.h>

#include <thread>
#include <utility>

namespace heaptap {
namespace {

constexpr Duration kTimeBetweenYields = std::chrono::microseconds(250);
// A longer clash means that the process itself held the lock for long, or that the reader waited for a CPU.
constexpr std::uint64_t kMaxClashNanoseconds = 100'000;

long sleeps_of_thread() {
    rusage usage{};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

std::uint64_t nanoseconds_of(const std::function<void()>& call) {
    const Instant start = now();
    call();
    return (now() - start).count();
}

}  // namespace

LockUse& LockUse::operator+=(const LockUse& other) {
    return *this = {brief_time + other.brief_time, clashes + other.clashes, clash_time + other.clash_time,
                    long_time + other.long_time, other_time + other.other_time};
}

Duration LockUse::cost() const {
    const auto real = [](std::uint64_t count) { return static_cast<double>(count); };
    const double clashes_per_long_hold = real(clashes) / real(brief_time + 1) * real(long_time);
    return from_seconds(
        (2 * real(clash_time) + real(other_time) + real(long_time) * std::min(1.0, clashes_per_long_hold / 2)) / 1e9);
}

void LockMeter::hold_briefly(const std::function<void()>& call) {
    thread_local Instant last_yield;
    if (now() - last_yield >= kTimeBetweenYields) {
        std::this_thread::yield();
        last_yield = now();
    }
    const long sleeps = sleeps_of_thread();
    const std::uint64_t time = std::min(nanoseconds_of(call), kMaxClashNanoseconds);
    add(sleeps_of_thread() == sleeps ? LockUse{time} : LockUse{time, 1, time});
}

void LockMeter::hold_other(const std::function<void()>& call) { add({.other_time = nanoseconds_of(call)}); }

void LockMeter::add(const LockUse& use) {
    const std::scoped_lock lock(mutex_);
    use_ += use;
}

LockUse LockMeter::peek() {
    const std::scoped_lock lock(mutex_);
    return use_;
}

LockUse LockMeter::take() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(use_, {});
}

}  // namespace heaptap
