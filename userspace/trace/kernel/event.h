#pragma once

#include <algorithm>
#include <cstring>
#include <span>
#include <vector>

#include "base/clock.h"
#include "bpf/core/abi.h"

namespace heaptap {

// Kinds of event that come from the kernel's perf records, not from the BPF programs.
constexpr std::uint32_t kEventMapping = 100;
constexpr std::uint32_t kEventMappingsLost = 101;

/// Its subject is a pid, and the path follows it.
struct MappingEvent {
    event_header header;
    std::uint64_t start;
    std::uint64_t end;
    std::uint64_t file_offset;
    std::uint64_t inode;
};

inline Instant to_instant(std::uint64_t nanoseconds) { return Instant(Duration(nanoseconds)); }

/// One of the records of abi.h, or a MappingEvent.
class Event {
  public:
    explicit Event(std::span<const std::byte> bytes) : bytes_(bytes) {}

    template <typename Record>
    [[nodiscard]] Record as() const {
        Record record{};
        std::memcpy(&record, bytes_.data(), std::min(sizeof record, bytes_.size()));
        return record;
    }
    /// Up to `count` items that follow the record.
    template <typename Record, typename Item>
    [[nodiscard]] std::vector<Item> tail(std::size_t count) const {
        const auto rest = bytes_.subspan(std::min(sizeof(Record), bytes_.size()));
        std::vector<Item> items(std::min(count, rest.size() / sizeof(Item)));
        if (!items.empty()) std::memcpy(items.data(), rest.data(), items.size() * sizeof(Item));
        return items;
    }

  private:
    std::span<const std::byte> bytes_;
};

/// The events of all CPUs, as one sequence in order of time.
class EventSource {
  public:
    virtual ~EventSource() = default;

    /// Readable when an event should not wait for the consumer's next round.
    [[nodiscard]] virtual int urgent_fd() const = 0;
    /// Mapping records cost every process on the host a little, so they are enabled only while needed.
    virtual void follow_mappings(bool enabled) = 0;
    /// The events stamped up to `horizon`, which must be in the past. They are valid until the next call.
    /// An event may arrive after later ones were taken, but never after one that it caused.
    virtual std::vector<Event> take(Instant horizon) = 0;
};

}  // namespace heaptap
