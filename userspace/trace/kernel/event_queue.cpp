#include "trace/kernel/event_queue.h"

#include <bpf/bpf.h>
#include <linux/perf_event.h>

#include <algorithm>
#include <bit>

namespace heaptap {
namespace {

using Content = PerfStream::Content;

// Past this, events stay in the perf buffers. When those fill, the BPF programs spill to per-site counters.
constexpr std::size_t kMaxWaitingBytes = 64 << 20;
constexpr std::size_t kImageBufferBytes = 512 << 10;
constexpr std::size_t kMappingBufferBytes = 256 << 10;

/// Shrinks the buffers on hosts with many CPUs, so that a stream's total stays near 16 times `wanted`.
std::size_t buffer_size(std::size_t wanted) {
    constexpr std::size_t kSmallest = 128 << 10;
    return std::clamp(std::bit_floor(wanted * 16 / std::max(1U, std::thread::hardware_concurrency())), kSmallest,
                      wanted);
}

struct Mmap2Record {
    std::uint32_t pid;
    std::uint32_t tid;
    std::uint64_t address;
    std::uint64_t length;
    std::uint64_t file_offset;
    std::uint64_t device;
    std::uint64_t inode;
    std::uint64_t inode_generation;
    std::uint32_t protection;
    std::uint32_t flags;
};

template <typename Record>
std::span<const std::byte> bytes_of(const Record& record) {
    return std::as_bytes(std::span(&record, 1));
}

}  // namespace

void EventQueue::Batch::add(std::span<const std::byte> record, std::span<const std::byte> tail) {
    entries.push_back({.time = Event(record).as<event_header>().time,
                       .offset = static_cast<std::uint32_t>(bytes.size()),
                       .size = static_cast<std::uint32_t>(record.size() + tail.size())});
    bytes.insert(bytes.end(), record.begin(), record.end());
    bytes.insert(bytes.end(), tail.begin(), tail.end());
}

EventQueue::EventQueue(const Programs& programs, std::size_t heap_bytes_per_cpu)
    : image_stream_(programs.image_events(), Content::UrgentEvents, buffer_size(kImageBufferBytes),
                    [this](auto type, auto body) { receive(type, body); }),
      heap_stream_(programs.heap_events(), Content::BulkEvents, buffer_size(heap_bytes_per_cpu),
                   [this](auto type, auto body) { receive(type, body); }),
      // libbpf opens perf buffers only into such an array.
      mapping_array_(bpf_map_create(BPF_MAP_TYPE_PERF_EVENT_ARRAY, "mappings", sizeof(int), sizeof(int),
                                    programs.cpu_count(), nullptr)),
      pump_([this](const std::stop_token& stop) {
          while (!stop.stop_requested()) {
              wait_readable({heap_stream_.fd(), stop_.fd()}, kForever);
              const std::scoped_lock lock(mutex_);
              if (arriving_.bytes.size() < kMaxWaitingBytes) drain();
          }
      }) {}

std::size_t EventQueue::buffer_bytes(std::size_t heap_bytes_per_cpu) {
    return std::thread::hardware_concurrency() *
           (buffer_size(kImageBufferBytes) + buffer_size(kMappingBufferBytes) + buffer_size(heap_bytes_per_cpu));
}

EventQueue::~EventQueue() {
    pump_.request_stop();
    stop_.ring();
}

void EventQueue::follow_mappings(bool enabled) {
    const std::scoped_lock lock(mutex_);
    if (!enabled) {
        mapping_stream_.reset();
    } else if (!mapping_stream_) {
        mapping_stream_.emplace(mapping_array_.get(), Content::CodeMappings, buffer_size(kMappingBufferBytes),
                                [this](auto type, auto body) { receive_mapping(type, body); });
    }
}

// The BPF programs count their own failed writes, so PERF_RECORD_LOST is ignored here.
void EventQueue::receive(std::uint32_t type, std::span<const std::byte> body) {
    if (type == PERF_RECORD_SAMPLE) arriving_.add(body.subspan(sizeof(std::uint32_t)));
}

void EventQueue::receive_mapping(std::uint32_t type, std::span<const std::byte> body) {
    const auto time = Event(body.last(sizeof(std::uint64_t))).as<std::uint64_t>();
    if (type == PERF_RECORD_LOST) arriving_.add(bytes_of(event_header{.kind = kEventMappingsLost, .time = time}));
    if (type != PERF_RECORD_MMAP2) return;
    const auto record = Event(body).as<Mmap2Record>();
    const MappingEvent event{.header = {.kind = kEventMapping, .subject = record.pid, .time = time},
                             .start = record.address,
                             .end = record.address + record.length,
                             .file_offset = record.file_offset,
                             .inode = record.inode};
    const auto path = body.subspan(sizeof record);
    arriving_.add(bytes_of(event), {path.begin(), std::find(path.begin(), path.end(), std::byte{0})});
}

void EventQueue::drain() {
    image_stream_.drain();
    if (mapping_stream_) mapping_stream_->drain();
    heap_stream_.drain();
}

std::vector<Event> EventQueue::take(Instant horizon) {
    const auto limit = static_cast<std::uint64_t>(horizon.time_since_epoch().count());
    const auto record = [this](const Batch::Entry& entry) {
        return std::span(taken_.bytes).subspan(entry.offset, entry.size);
    };
    {
        const std::scoped_lock lock(mutex_);
        drain();
        constexpr std::size_t kKeptCapacity = 4 << 20;
        if (taken_.bytes.capacity() > kKeptCapacity) taken_ = {};
        taken_.bytes.clear();
        taken_.entries.clear();
        std::swap(arriving_, taken_);
        for (const Batch::Entry& entry : taken_.entries) {
            if (entry.time > limit) arriving_.add(record(entry));
        }
    }
    const auto earlier = [](const Batch::Entry& left, const Batch::Entry& right) { return left.time < right.time; };
    if (!std::is_sorted(taken_.entries.begin(), taken_.entries.end(), earlier)) {
        std::stable_sort(taken_.entries.begin(), taken_.entries.end(), earlier);
    }
    std::vector<Event> events;
    events.reserve(taken_.entries.size());
    for (const Batch::Entry& entry : taken_.entries) {
        if (entry.time <= limit) events.emplace_back(record(entry));
    }
    return events;
}

}  // namespace heaptap
