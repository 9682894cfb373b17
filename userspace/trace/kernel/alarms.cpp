#include "trace/kernel/alarms.h"

#include <bpf/libbpf.h>

#include "base/error.h"

namespace heaptap {

Alarms::Alarms(int map)
    : fd_(map),
      ring_(ring_buffer__new(
                fd_, [](void*, void*, std::size_t) { return 0; }, nullptr, nullptr),
            ring_buffer__free) {
    if (!ring_) throw Error("cannot map a ring of alarms: {}", errno_text());
}

void Alarms::clear() const { ring_buffer__consume(ring_.get()); }

}  // namespace heaptap
