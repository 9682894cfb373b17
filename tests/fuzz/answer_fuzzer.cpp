#include "input.h"
#include "trace/files/protocol.h"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace heaptap;
    constexpr std::uint64_t kFileSize = 4096;
    if (const auto location = wire::Decoder({data, size}).next<SourceLocation>()) {
        fuzz::require(wire::encode(*location).size() <= size, "a value is no larger than its bytes");
    }
    wire::Decoder decoder({data, size});
    const auto header = decoder.next<FileHeader>();
    const auto plan = decoder.next<FilePlan>();
    if (!header || !plan || !is_sound(*header, kFileSize) || !is_sound(*plan, *header)) return 0;
    for (const ProbePlan& each : plan->plans) {
        for (const ReturnProbes return_probes : {ReturnProbes::Allowed, ReturnProbes::Forbidden}) {
            for (const Probe& probe : each.choose(return_probes).probes) {
                fuzz::require(probe.file_offset < kFileSize, "a probe lies in the file");
            }
        }
    }
    return 0;
}
