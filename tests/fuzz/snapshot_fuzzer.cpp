#include "explain/conclusion.h"
#include "input.h"
#include "snapshot/snapshot_json.h"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace heaptap;
    std::string written;
    try {
        written = to_json(parse_snapshot({reinterpret_cast<const char*>(data), size}));
    } catch (const Error&) {
        return 0;
    }
    Snapshot snapshot = parse_snapshot(written);
    fuzz::require(to_json(snapshot) == written, "what was written reads back the same");
    conclude(snapshot, {});
    return 0;
}
