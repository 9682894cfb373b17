#include "explain/conclusion.h"
#include "explain/recorder.h"
#include "heap/looks/messages.h"
#include "input.h"
#include "report/export/formats.h"
#include "report/words/finding_words.h"

// Whatever the census's helper answers, a look that passes for sound can be judged, and shown in every format.
int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace heaptap;
    const auto look = wire::Decoder({data, size}).next<looks::Look>();
    if (!look || !is_sound(*look, look->result.witnesses.size())) return 0;
    Snapshot snapshot{.processes = {describe(*look), {}}};
    Recorder recorder;
    for (int second = 0; second < 8; second++) {
        recorder.add({.time = Instant(std::chrono::seconds(second)),
                      .look = *look,
                      .witnesses = std::vector<Witness>(look->result.witnesses.size())});
    }
    recorder.describe(snapshot.processes[1], [](SiteId /*site*/) { return Stack(); });
    conclude(snapshot, {});
    put_into_words(snapshot);
    for (const Format& format : formats()) format.render(snapshot, {});
    return 0;
}
