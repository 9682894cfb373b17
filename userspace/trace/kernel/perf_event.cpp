#include "trace/kernel/perf_event.h"

#include <bpf/bpf.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

namespace heaptap {

Fd open_perf_event(perf_event_attr attributes, Pid thread, int group) {
    attributes.size = sizeof attributes;
    return Fd(
        static_cast<int>(syscall(SYS_perf_event_open, &attributes, raw(thread), -1, group, PERF_FLAG_FD_CLOEXEC)));
}

Fd link_perf_event(perf_event_attr attributes, Pid thread, int program, std::uint64_t cookie) {
    Fd event = open_perf_event(attributes, thread);
    if (!event) return {};
    if (cookie == kNoCookie) return ioctl(event.get(), PERF_EVENT_IOC_SET_BPF, program) == 0 ? std::move(event) : Fd();
    bpf_link_create_opts options{.sz = sizeof options};
    options.perf_event.bpf_cookie = cookie;
    return Fd(bpf_link_create(program, event.get(), BPF_PERF_EVENT, &options));  // the link keeps the event open
}

void FaultEvents::set_enabled(bool enabled) const {
    ioctl(group.front().get(), enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

FaultEvents link_page_faults(Pid thread, int program, bool is_recent_kernel) {
    FaultEvents events;
    // These two fire once the fault has been handled, when RSS and the page tables show what it added.
    for (const perf_sw_ids kind : {PERF_COUNT_SW_PAGE_FAULTS_MIN, PERF_COUNT_SW_PAGE_FAULTS_MAJ}) {
        perf_event_attr attributes{
            .type = PERF_TYPE_SOFTWARE, .config = kind, .sample_period = 1, .sample_type = PERF_SAMPLE_ADDR};
        if (is_recent_kernel) attributes.sample_type |= PERF_SAMPLE_DATA_PAGE_SIZE;
        attributes.disabled = events.group.empty() ? 1 : 0;
        attributes.inherit = 1;
        attributes.inherit_thread = is_recent_kernel ? 1 : 0;
        Fd event = open_perf_event(attributes, thread, events.group.empty() ? -1 : events.group.front().get());
        if (!event || ioctl(event.get(), PERF_EVENT_IOC_SET_BPF, program) != 0) {
            events.error = errno;
            break;
        }
        events.group.push_back(std::move(event));
    }
    return events;
}

}  // namespace heaptap
