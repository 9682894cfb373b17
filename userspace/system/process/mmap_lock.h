// Reading a process's memory or its page map takes its mmap lock. Its own mmap calls wait for the reader meanwhile, and
// so does whoever places or removes a uprobe on a file that it maps, who in turn blocks every fork on the host.
#pragma once

#include <thread>

#include "base/clock.h"

namespace heaptap {

/// The most that is read under one hold of the lock.
constexpr std::size_t kMaxBytesUnderLock = 64 << 10;

/// Call before taking the lock. On a busy host a reader's time slice then ends here, and seldom while it holds the
/// lock, which it would keep until its next turn.
inline void yield_before_mmap_lock() {
    constexpr Duration kTimeBetweenYields = std::chrono::microseconds(250);
    thread_local Instant last_yield;
    if (now() - last_yield < kTimeBetweenYields) return;
    std::this_thread::yield();
    last_yield = now();
}

}  // namespace heaptap
