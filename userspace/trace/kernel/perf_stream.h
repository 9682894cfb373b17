#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

struct perf_buffer;

namespace heaptap {

/// A perf buffer for each CPU.
class PerfStream {
  public:
    enum class Content : std::uint8_t {
        UrgentEvents,  // from BPF; each wakes the reader
        BulkEvents,    // from BPF; the reader is woken by watermark, which makes a write eight times cheaper
        CodeMappings,  // the kernel's own records of executable mappings, timed on CLOCK_MONOTONIC
    };
    /// Receives a record's perf type, and what follows its perf header.
    using Receiver = std::function<void(std::uint32_t type, std::span<const std::byte> body)>;

    /// `map` is a perf event array. `bytes_per_cpu` is a power of two.
    PerfStream(int map, Content content, std::size_t bytes_per_cpu, Receiver receiver);
    PerfStream(const PerfStream&) = delete;
    PerfStream& operator=(const PerfStream&) = delete;
    ~PerfStream();

    [[nodiscard]] int fd() const;
    void drain();

  private:
    Receiver receiver_;
    perf_buffer* buffer_ = nullptr;
};

}  // namespace heaptap
