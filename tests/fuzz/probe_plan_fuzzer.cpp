#include <set>

#include "input.h"
#include "trace/probes/probe_plan.h"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace heaptap;
    const auto file = fuzz::as_elf(data, size);
    if (!file) return 0;
    const FilePlan result = plan_probes(*file);
    for (const ReturnProbes return_probes : {ReturnProbes::Allowed, ReturnProbes::Forbidden}) {
        std::set<std::uint64_t> offsets;
        for (const ProbePlan& plan : result.plans) {
            const std::vector<Probe>& probes = plan.choose(return_probes).probes;
            fuzz::require(probes.size() <= kMaxProbesInSet, "a set is within its bound");
            for (const Probe& probe : probes) {
                fuzz::require(probe.file_offset < size, "a probe lies in the file");
                fuzz::require(offsets.insert(probe.file_offset).second, "no two probes share an offset");
                fuzz::require(probe.stack_growth % 8 == 0 && probe.stack_growth < 2048, "the stack growth fits");
                fuzz::require(!probe.return_probe || probe.stack_growth == 0, "a return probe finds rsp unmoved");
                fuzz::require(!probe.return_probe || return_probes == ReturnProbes::Allowed, "no forbidden probe");
            }
        }
    }
    return 0;
}
