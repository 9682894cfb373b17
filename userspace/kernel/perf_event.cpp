#include "kernel/perf_event.h"

#include <bpf/bpf.h>
#include <sys/syscall.h>

namespace heaptap {

Fd open_perf_event(perf_event_attr attributes, Pid thread) {
    attributes.size = sizeof attributes;
    return Fd(static_cast<int>(syscall(SYS_perf_event_open, &attributes, raw(thread), -1, -1, PERF_FLAG_FD_CLOEXEC)));
}

Fd link_perf_event(perf_event_attr attributes, Pid thread, int program, std::uint64_t cookie) {
    const Fd event = open_perf_event(attributes, thread);
    if (!event) return {};
    bpf_link_create_opts options{.sz = sizeof options};
    options.perf_event.bpf_cookie = cookie;
    return Fd(bpf_link_create(program, event.get(), BPF_PERF_EVENT, &options));  // the link keeps the event open
}

std::vector<Fd> link_page_faults(Pid thread, int program, std::uint64_t cookie) {
    std::vector<Fd> links;
    // These two fire once the fault has been handled, when RSS shows what it added.
    for (const perf_sw_ids kind : {PERF_COUNT_SW_PAGE_FAULTS_MIN, PERF_COUNT_SW_PAGE_FAULTS_MAJ}) {
        perf_event_attr attributes{.type = PERF_TYPE_SOFTWARE, .config = kind, .sample_period = 1};
        attributes.inherit = 1;
        attributes.inherit_thread = 1;
        Fd link = link_perf_event(attributes, thread, program, cookie);
        if (!link) break;
        links.push_back(std::move(link));
    }
    return links;
}

}  // namespace heaptap
