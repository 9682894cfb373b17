#include "heap/looks/helper/copy_lanes.h"

#include <sys/mman.h>

#include <cstring>
#include <thread>

#include "base/error.h"
#include "heap/allocators/size_classes.h"
#include "system/helper/channel.h"

namespace heaptap::looks {
namespace {

// Bytes that were read ahead longer ago are read again.
constexpr Duration kMaxAgeOfParcel = std::chrono::milliseconds(20);

}  // namespace

CopyLanes::Lane::Lane() {
    std::tie(walkers_end_, openers_end_) = make_socket_pair();
    void* memory = mmap(nullptr, sizeof(Ring), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (!walkers_end_ || memory == MAP_FAILED) throw Error("{}", errno_text());
    ring_.reset(static_cast<Ring*>(memory), [](Ring* ring) { munmap(ring, sizeof *ring); });
}

// The bytes go through `buffer`, so that the walker sees none before the source has vouched for them.
void CopyLanes::Lane::fill(Parcel& parcel, AddressRange range, const Source& source, std::span<std::byte> buffer) {
    parcel.states.fill(PageState::Present);
    const auto missed = [&](AddressRange run, PageState state) {
        std::memset(&buffer[run.start - range.start], 0, size_of(run));
        std::fill_n(&parcel.states[(run.start - range.start) / kStateBytes], size_of(run) / kStateBytes, state);
    };
    if (source(range.start, buffer.first(size_of(range)), missed, parcel.use)) {
        std::memcpy(parcel.bytes.data(), buffer.data(), size_of(range));
    } else {
        parcel.states.fill(PageState::Gone);
    }
}

void CopyLanes::Lane::serve(const Source& source) {
    walkers_end_.reset();
    // Detached, since a process can hold its mmap lock for ever.
    std::thread([ring = ring_, socket = std::move(openers_end_), source] {
        const std::unique_ptr<Pages> buffer(new Pages);
        AddressRange range;
        for (std::size_t turn = 0; read(socket.get(), &range, sizeof range) == sizeof range; turn++) {
            if (range.start >= range.end || size_of(range) > kParcelBytes ||
                (range.start | range.end) % kStateBytes != 0)
                return;
            fill(ring->at(turn % kParcels), range, source, buffer->bytes);
            if (write(socket.get(), "", 1) != 1) return;
        }
    }).detach();
}

void CopyLanes::Lane::order_up_to(std::uint64_t needed, std::uint64_t wanted) {
    while (ordered_.size() < kParcels && (ordered_end_ < needed || ordered_end_ + kParcelBytes <= wanted)) {
        const AddressRange range{ordered_end_, std::min(ordered_end_ + kParcelBytes, round_up(wanted, kStateBytes))};
        if (write(descriptor(), &range, sizeof range) != sizeof range) throw Error("the census has lost its opener");
        ordered_.push_back(range);
        ordered_end_ = range.end;
    }
}

const CopyLanes::Parcel& CopyLanes::Lane::first_parcel(LockMeter& meter) {
    const Parcel& parcel = ring_->at(first_);
    if (std::exchange(has_first_arrived_, true)) return parcel;
    if (char done = 0; read(descriptor(), &done, 1) != 1) throw Error("the census has lost its opener");
    meter.add(parcel.use);
    return parcel;
}

void CopyLanes::Lane::drop_first(LockMeter& meter) {
    first_parcel(meter);
    ordered_.pop_front();
    first_ = (first_ + 1) % kParcels;
    has_first_arrived_ = false;
}

void CopyLanes::Lane::forget(LockMeter& meter) {
    while (!ordered_.empty()) drop_first(meter);
    streak_bytes_ = 0;
}

void CopyLanes::Lane::copy(std::uint64_t address, std::span<std::byte> into, std::uint64_t limit,
                           const RunVisitor& missed, LockMeter& meter) {
    const std::uint64_t end = address + into.size();
    if (!leads_to(address) || now() - last_read_ > kMaxAgeOfParcel) forget(meter);
    if (!ordered_.empty() && address < ordered_.front().start) forget(meter);
    std::uint64_t at = address;
    const std::uint64_t ahead = std::min<std::uint64_t>(streak_bytes_, kParcels * kParcelBytes);
    const std::uint64_t wanted = std::max(end, std::min(end + ahead, limit));
    while (at < end) {
        while (!ordered_.empty() && ordered_.front().end <= at) drop_first(meter);
        if (ordered_.empty()) ordered_end_ = at - at % kStateBytes;
        order_up_to(end, wanted);
        const Parcel& parcel = first_parcel(meter);
        const AddressRange held = ordered_.front();
        const std::uint64_t stop = std::min(end, held.end);
        std::memcpy(&into[at - address], &parcel.bytes[at - held.start], stop - at);
        const auto state_at = [&](std::uint64_t place) { return parcel.states[(place - held.start) / kStateBytes]; };
        for (std::uint64_t run = at; run < stop; run = at) {
            while (at < stop && state_at(at) == state_at(run)) at = std::min(stop, round_up(at + 1, kStateBytes));
            if (state_at(run) != PageState::Present) missed({run, at}, state_at(run));
        }
    }
    streak_bytes_ += into.size();
    next_ = end;
    last_read_ = now();
}

void CopyLanes::serve(const Source& source) {
    for (Lane& lane : lanes_) lane.serve(source);
}

std::vector<int> CopyLanes::walkers_descriptors() const {
    std::vector<int> descriptors;
    for (const Lane& lane : lanes_) descriptors.push_back(lane.descriptor());
    return descriptors;
}

void CopyLanes::copy(std::uint64_t address, std::span<std::byte> into, std::uint64_t limit, const RunVisitor& missed,
                     LockMeter& meter) {
    std::size_t index =
        std::ranges::find_if(lanes_, [&](const Lane& lane) { return lane.leads_to(address); }) - lanes_.begin();
    if (index == kLanes) index = (last_lane_ + 1) % kLanes;
    last_lane_ = index;
    const std::scoped_lock lock(lanes_.at(index).mutex);
    lanes_.at(index).copy(address, into, limit, missed, meter);
}

void CopyLanes::forget(LockMeter& meter) {
    for (Lane& lane : lanes_) {
        const std::scoped_lock lock(lane.mutex);
        lane.forget(meter);
    }
}

}  // namespace heaptap::looks
