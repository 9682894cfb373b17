#include "input.h"
#include "report/formats.h"
#include "survey/messages.h"

// Whatever the census's helper answers, a look that passes for sound can be shown in every format.
int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace heaptap;
    const auto look = wire::Decoder({data, size}).next<survey::Look>();
    if (!look || !is_sound(*look, look->result.witnesses.size())) return 0;
    const Snapshot snapshot{.processes = {describe(*look)}};
    for (const Format& format : formats()) format.render(snapshot, {});
    return 0;
}
