// What the view shows: snapshots, prepared away from the thread that draws.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "callers/callers.h"
#include "cli/top/search_texts.h"
#include "report/views/growth.h"
#include "snapshot/snapshot.h"

namespace heaptap::top {

/// Identifies a process, caller or stack across snapshots.
enum class RowKey : std::uint64_t {};

using SharedSnapshot = std::shared_ptr<const Snapshot>;

RowKey process_key(const Snapshot& snapshot, const Process& process);
Pid pid_of(RowKey process);
const Process* find_process(const Snapshot& snapshot, RowKey key);

inline std::string_view text_of(const std::optional<std::string>& text) { return text ? std::string_view(*text) : ""; }
inline bool has_trace(const Process& process) { return process.heap || process.pages; }
/// Bytes a second: over the last seconds while the process is traced, else over its whole trace.
std::optional<double> allocation_rate(const Process& process);

/// What a process's sites are best compared by.
Metric main_metric(const Process& process);

/// A stack, and the place of its caller in it.
struct StackView {
    const Snapshot* snapshot = nullptr;
    const Stack* frames = nullptr;
    std::string_view end;
    std::size_t caller = 0;

    [[nodiscard]] std::size_t size() const { return frames->size(); }
    [[nodiscard]] const Frame& operator[](std::size_t depth) const { return snapshot->frame((*frames)[depth]); }
};

/// The heap sites or the page sites of one process, by caller.
template <typename AnySite>
struct Breakdown {
    const Snapshot* snapshot = nullptr;
    const AnySite* first_site = nullptr;
    std::vector<CallerOf<AnySite>> callers;
    std::vector<RowKey> caller_keys;
    std::vector<const AnySite*> main_sites;  // by caller: its representative stack
    SearchTexts caller_texts;
    std::vector<RowKey> site_keys;
    std::vector<std::size_t> caller_positions;  // by site

    [[nodiscard]] RowKey key(const AnySite& site) const { return site_keys[&site - first_site]; }
    [[nodiscard]] StackView stack(const AnySite& site) const {
        return {snapshot, &site.stack, site.stack_end, caller_positions[&site - first_site]};
    }
};

/// One process with its sites.
struct Detail {
    Detail(SharedSnapshot with_sites, RowKey process_key, const std::vector<std::string>& skip_frames);

    SharedSnapshot snapshot;
    RowKey key;
    const Process* process;  // null if the snapshot no longer has it
    SearchTexts frame_texts;
    Breakdown<Site> heap;
    Breakdown<PageSite> pages;
};

struct Model {
    std::string origin;  // `live`, the daemon's address, or the file's name
    bool live = false;
    SharedSnapshot overview;  // every process, perhaps without sites; never null
    std::shared_ptr<const Detail> detail;
    std::string progress;  // what is taking long, if anything is
    std::string failure;   // why the figures have stopped coming, if they have

    /// Null until the sites of that process have come.
    [[nodiscard]] const Detail* detail_of(RowKey key) const {
        return detail && detail->key == key && detail->process != nullptr ? detail.get() : nullptr;
    }
    /// With its sites, if they have come.
    [[nodiscard]] const Process* process(RowKey key) const {
        return detail_of(key) != nullptr ? detail->process : find_process(*overview, key);
    }
};

}  // namespace heaptap::top
