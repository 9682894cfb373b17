#include "trace/kernel/probe_links.h"

namespace heaptap {

int link_probes(LinkKeeper& keeper, const Programs& programs, LinkSet set, Pid pid, int file,
                std::span<const ProbeSite> sites) {
    int error = 0;
    const auto link = [&](LinkKind kind, std::span<const ProbeSite> some) {
        if (error != 0 || some.empty()) return;
        LinkTarget target{.kind = kind, .program = programs.uprobe_program(kind), .file = file, .pid = pid};
        if (programs.features().has_full_helpers) {
            error = keeper.link(set, target, some);
            return;
        }
        const Fd stub = programs.cookie_stub(kind, some[0].cookie);
        target.program = stub.get();
        error = stub ? keeper.link(set, target, std::array{ProbeSite{some[0].file_offset, kNoCookie}}) : errno;
    };
    std::vector<ProbeSite> with_return;
    std::vector<ProbeSite> entry_only;
    for (const ProbeSite& site : sites)
        (probe_cookie{site.cookie}.return_probe ? with_return : entry_only).push_back(site);

    switch (programs.features().probes) {
        case ProbeMechanism::Session:
            // A session link asks for the return trap even in other processes that have the breakpoint and fail its pid
            // filter. So it may hold only sites where a return probe is safe.
            link(LinkKind::Multi, entry_only);
            link(LinkKind::Session, with_return);
            break;
        case ProbeMechanism::Multi:
            link(LinkKind::MultiReturn, with_return);
            link(LinkKind::Multi, sites);
            break;
        case ProbeMechanism::PerfEvent:
            // One by one, since they close in this order and the busiest should go first.
            for (const ProbeSite& site : sites) {
                if (probe_cookie{site.cookie}.return_probe) link(LinkKind::PerfEventReturn, {&site, 1});
                link(LinkKind::PerfEvent, {&site, 1});
            }
            break;
    }
    return error;
}

}  // namespace heaptap
