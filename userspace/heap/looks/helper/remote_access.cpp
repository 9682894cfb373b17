#include "heap/looks/helper/remote_access.h"

#include <thread>

namespace heaptap::looks {

int RemoteAccess::open(std::optional<LookAllowance> allowance) {
    allowance_ = allowance;
    opened_ = now();
    const int error = fetch<int>(Need::What::Access);
    memory_ = opener_.ask({.what = Need::What::Memory});
    page_map_ = opener_.ask({.what = Need::What::PageMap});
    return error != 0 || (memory_ && page_map_) ? error : ESRCH;
}

void RemoteAccess::close() {
    opener_.lanes().forget(meter());
    memory_.reset();
    page_map_.reset();
    sizes_.reset();
    slow_roots_.reset();
}

void RemoteAccess::keep_to_allowance() {
    constexpr Duration kNap = std::chrono::milliseconds(50);
    // A pause wastes what was read ahead, so save up for a burst.
    constexpr double kSecondsOfBurst = 0.001;
    const auto balance = [&] {
        return allowance_->seconds + allowance_->rate * seconds(now() - opened_) - seconds(meter().peek().cost());
    };
    if (!allowance_ || balance() >= 0) return;
    while (balance() < std::min(kSecondsOfBurst, allowance_->rate)) std::this_thread::sleep_for(kNap);
}

void RemoteAccess::copy_pages(std::uint64_t address, std::span<std::byte> into, std::uint64_t limit,
                              const RunVisitor& missed) {
    keep_to_allowance();
    if (into.size() < CopyLanes::kMinBytes) return ProcessAccess::copy_pages(address, into, limit, missed);
    opener_.lanes().copy(address, into, limit, missed, meter());
}

std::vector<SizedRange> RemoteAccess::sizes() {
    const std::scoped_lock lock(mutex_);
    if (!sizes_) sizes_ = fetch<std::vector<SizedRange>>(Need::What::Sizes);
    return *sizes_;
}

KernelRoots RemoteAccess::kernel_roots() {
    constexpr Duration kSlow = std::chrono::milliseconds(10);
    if (slow_roots_) return *slow_roots_;
    const Instant start = now();
    auto roots = fetch<KernelRoots>(Need::What::KernelRoots);
    if (now() - start > kSlow) slow_roots_ = roots;
    return roots;
}

std::vector<Holding> RemoteAccess::holdings() {
    constexpr int kRestPerReading = 150;
    constexpr Duration kMaxRest = std::chrono::seconds(4);
    const std::scoped_lock lock(mutex_);
    if (const Instant start = now(); start >= holdings_due_) {
        holdings_ = fetch<std::vector<Holding>>(Need::What::Holdings);
        holdings_due_ = start + std::min(kMaxRest, kRestPerReading * (now() - start));
        holdings_read_++;
    }
    return holdings_;
}

}  // namespace heaptap::looks
