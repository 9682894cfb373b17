// Merges the perf buffers of all CPUs into one sequence in order of time.
#pragma once

#include <cstring>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "base/clock.h"
#include "base/wakeup.h"
#include "bpf/abi.h"
#include "kernel/perf_stream.h"
#include "kernel/programs.h"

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

/// A thread of its own empties the buffers while the consumer is busy, for example with a large unwind table.
class EventQueue {
  public:
    EventQueue(const Programs& programs, std::size_t heap_bytes_per_cpu);
    EventQueue(const EventQueue&) = delete;
    EventQueue& operator=(const EventQueue&) = delete;
    ~EventQueue();

    /// Readable when an event should not wait for the consumer's next round.
    [[nodiscard]] int urgent_fd() const { return image_stream_.fd(); }
    /// Mapping records cost every process on the host a little, so they flow only while they are needed.
    void follow_mappings(bool enabled);

    /// The events stamped up to `horizon`, which must be in the past. They are valid until the next call.
    /// An event that arrives later than its stamp promises is merely late: nothing that it caused can precede it.
    std::vector<Event> take(Instant horizon);

  private:
    struct Batch {
        struct Entry {
            std::uint64_t time;
            std::uint32_t offset;
            std::uint32_t size;
        };
        std::vector<std::byte> bytes;
        std::vector<Entry> entries;

        void add(std::span<const std::byte> record, std::span<const std::byte> tail = {});
    };

    void receive(std::uint32_t type, std::span<const std::byte> body);
    void receive_mapping(std::uint32_t type, std::span<const std::byte> body);
    void drain();

    std::mutex mutex_;
    Batch arriving_;
    Batch taken_;
    PerfStream image_stream_;
    PerfStream heap_stream_;
    Fd mapping_array_;
    std::optional<PerfStream> mapping_stream_;
    Wakeup stop_;
    std::jthread pump_;
};

}  // namespace heaptap
