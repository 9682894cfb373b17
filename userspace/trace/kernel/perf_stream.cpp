#include "trace/kernel/perf_stream.h"

#include <bpf/libbpf.h>
#include <linux/perf_event.h>
#include <unistd.h>

#include <ctime>

#include "base/error.h"

namespace heaptap {
namespace {

bpf_perf_event_ret forward(void* receiver, int /*cpu*/, perf_event_header* header) {
    const std::span body(reinterpret_cast<const std::byte*>(header + 1), header->size - sizeof *header);
    (*static_cast<PerfStream::Receiver*>(receiver))(header->type, body);
    return LIBBPF_PERF_EVENT_CONT;
}

}  // namespace

PerfStream::PerfStream(int map, Content content, std::size_t bytes_per_cpu, Receiver receiver)
    : receiver_(std::move(receiver)) {
    perf_event_attr attributes{.type = PERF_TYPE_SOFTWARE,
                               .size = sizeof attributes,
                               .config = PERF_COUNT_SW_BPF_OUTPUT,
                               .sample_period = 1,
                               .sample_type = PERF_SAMPLE_RAW};
    if (content == Content::UrgentEvents) {
        attributes.wakeup_events = 1;
    } else {
        attributes.watermark = 1;
        attributes.wakeup_watermark = bytes_per_cpu / 4;
    }
    if (content == Content::CodeMappings) {
        attributes.config = PERF_COUNT_SW_DUMMY;
        attributes.sample_type = PERF_SAMPLE_TIME;
        attributes.sample_id_all = 1;
        attributes.mmap = 1;
        attributes.mmap2 = 1;
        attributes.use_clockid = 1;
        attributes.clockid = CLOCK_MONOTONIC;
    }
    buffer_ = perf_buffer__new_raw(map, bytes_per_cpu / getpagesize(), &attributes, forward, &receiver_, nullptr);
    if (buffer_ != nullptr) return;
    if (errno == EACCES || errno == EPERM) {
        throw Error(
            "cannot open perf buffers ({}); they need CAP_PERFMON and CAP_IPC_LOCK, and CAP_SYS_ADMIN where "
            "kernel.perf_event_paranoid is 3 or more",
            errno_text());
    }
    throw Error("cannot open perf buffers: {}", errno_text());
}

PerfStream::~PerfStream() { perf_buffer__free(buffer_); }

int PerfStream::fd() const { return perf_buffer__epoll_fd(buffer_); }

void PerfStream::drain() { perf_buffer__consume(buffer_); }

}  // namespace heaptap
