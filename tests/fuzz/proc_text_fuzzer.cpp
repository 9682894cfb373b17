#include "input.h"
#include "system/cgroup/cgroups.h"
#include "system/process/mappings.h"
#include "system/process/proc_files.h"
#include "system/service/labels.h"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace heaptap;
    const std::string_view text(reinterpret_cast<const char*>(data), size);
    const std::vector<Mapping> mappings = parse_mappings(text);
    for (const Mapping& mapping : mappings)
        fuzz::require(mapping.start <= mapping.end, "a mapping ends after its start");
    measure_code(mappings);
    const Labels labels = labels_of(parse_cgroups(text));
    fuzz::require(labels.unit.size() <= size && labels.container.size() <= size, "labels come from the text");
    fuzz::require(parse_cpu_quota(text).value_or(1) > 0, "a quota is positive");
    fuzz::require(split_cmdline(text).size() <= size, "each argument takes a byte");
    parse_status(text);
    return 0;
}
