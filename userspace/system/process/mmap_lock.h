// Reading a process's memory or page map takes its mmap lock. That blocks its own mmap calls, and also any placing or
// removing of a uprobe on a file that it maps, which in turn blocks every fork on the host.
#pragma once

#include <thread>

#include "base/clock.h"

namespace heaptap {

/// The most that is read under one hold of the lock.
constexpr std::size_t kMaxBytesUnderLock = 64 << 10;

/// Call before taking the lock, so that on a busy host the reader gives up the CPU here, not while holding the lock.
inline void yield_before_mmap_lock() {
    constexpr Duration kTimeBetweenYields = std::chrono::microseconds(250);
    thread_local Instant last_yield;
    if (now() - last_yield < kTimeBetweenYields) return;
    std::this_thread::yield();
    last_yield = now();
}

}  // namespace heaptap
