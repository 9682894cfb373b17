// Merges the perf buffers of all CPUs into one sequence in order of time.
#pragma once

#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "base/clock.h"
#include "base/wakeup.h"
#include "trace/kernel/event.h"
#include "trace/kernel/perf_stream.h"
#include "trace/kernel/programs.h"

namespace heaptap {

/// A thread of its own empties the buffers while the consumer is busy, for example with a large unwind table.
class EventQueue final : public EventSource {
  public:
    EventQueue(const Programs& programs, std::size_t heap_bytes_per_cpu);
    EventQueue(const EventQueue&) = delete;
    EventQueue& operator=(const EventQueue&) = delete;
    ~EventQueue() override;

    /// What the perf buffers of all CPUs would take together.
    static std::size_t buffer_bytes(std::size_t heap_bytes_per_cpu);

    [[nodiscard]] int urgent_fd() const override { return image_stream_.fd(); }
    void follow_mappings(bool enabled) override;
    std::vector<Event> take(Instant horizon) override;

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
