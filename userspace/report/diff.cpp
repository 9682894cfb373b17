#include "report/diff.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <tuple>

#include "analysis/callers.h"
#include "analysis/frame_names.h"
#include "base/error.h"
#include "base/text.h"
#include "report/remarks.h"
#include "report/wording.h"

namespace heaptap {
namespace {

enum Side : std::size_t { kOld, kNew };
constexpr std::array<std::string_view, 2> kSideNames{"old", "new"};

/// The images of one program in one snapshot.
struct Images {
    std::vector<const Process*> measured;
    std::vector<const Process*> unmeasured;
    std::size_t superseded = 0;

    /// An ended image keeps the figures it ended with, which would count a restarted service twice.
    void drop_ended_if_any_runs() {
        const auto ended = [](const Process* process) { return process->state != ProcessState::Running; };
        if (std::ranges::all_of(measured, ended) && std::ranges::all_of(unmeasured, ended)) return;
        superseded = std::erase_if(measured, ended);
        std::erase_if(unmeasured, ended);
    }
};

/// What stays the same over a restart: name, unit and container.
using Programs = std::map<std::tuple<std::string, std::string, std::string>, std::array<Images, 2>>;

void add_programs(Programs& programs, const Snapshot& snapshot, Side side) {
    for (const Process& process : snapshot.processes) {
        if (!process.heap && process.forked && process.state == ProcessState::Execed) continue;
        Images& images = programs[{process.comm, process.unit, process.container}].at(side);
        (process.heap ? images.measured : images.unmeasured).push_back(&process);
    }
    for (auto& program : programs) program.second.at(side).drop_ended_if_any_runs();
}

std::string why_not_traced(const Process& process, Side side) {
    return fmt::format("the heap of {} is not traced in the {} snapshot{}", process_title(process), kSideNames.at(side),
                       process.untraced_reason ? fmt::format(" ({})", printable(*process.untraced_reason)) : "");
}

/// Says why, if comparing the two would count an unmeasured heap as empty.
std::optional<std::string> why_incomparable(const std::array<Images, 2>& program) {
    for (const Side side : {kOld, kNew}) {
        const Images& images = program.at(side);
        if (!images.unmeasured.empty() && images.measured.size() < program.at(1 - side).measured.size()) {
            return why_not_traced(*images.unmeasured.front(), side);
        }
    }
    return std::nullopt;
}

void add_error(LiveChange& change, std::optional<double> error) {
    if (error) change.error = std::hypot(change.error.value_or(0), *error);
}

class Comparison {
  public:
    explicit Comparison(Diff& diff) : diff_(diff) {}

    void add(const Snapshot& snapshot, const std::vector<const Process*>& processes, Side side,
             const std::vector<std::string>& skip_frames) {
        CallerIndex index(snapshot, skip_frames);
        Caveats& caveats = side == kOld ? diff_.caveats_before : diff_.caveats_after;
        for (const Process* process : processes) {
            const Heap& heap = *process->heap;
            caveats = {caveats.sampled || heap.caveats.sampled, caveats.windowed || heap.caveats.windowed,
                       caveats.incomplete || heap.caveats.incomplete};
            for (const std::string& remark : heap_remarks(heap)) {
                diff_.remarks.push_back(
                    fmt::format("{}, {}: {}", process_title(*process), kSideNames.at(side), remark));
            }
            for (const Caller& caller : index.callers(heap)) {
                if (caller.sum.live_bytes == 0) continue;
                CallerChange& change = change_of(caller.name);
                for (LiveChange* live : {&change.live, &diff_.total}) {
                    (side == kOld ? live->before : live->after) += caller.sum.live_bytes;
                    add_error(*live, caller.sum.live_bytes_error);
                }
                const Site& site = largest_site(caller, Metric::Live);
                if (!site.stack.empty())
                    change.place = frame_place(snapshot.frame(site.stack[index.caller_position(site)]));
            }
        }
    }

  private:
    CallerChange& change_of(const std::string& name) {
        const std::uint32_t number = names_.add(name);
        if (number == diff_.callers.size()) diff_.callers.push_back({name});
        return diff_.callers[number];
    }

    Diff& diff_;
    StringTable names_;
};

}  // namespace

Diff diff_snapshots(const Snapshot& before, const Snapshot& after, const std::vector<std::string>& skip_frames) {
    Programs programs;
    add_programs(programs, before, kOld);
    add_programs(programs, after, kNew);

    Diff diff;
    std::array<std::vector<const Process*>, 2> compared;
    std::size_t superseded = 0;
    for (const auto& [identity, program] : programs) {
        if (auto reason = why_incomparable(program)) {
            diff.left_out.push_back(std::move(*reason));
            continue;
        }
        for (const Side side : {kOld, kNew}) {
            const Images& images = program.at(side);
            compared.at(side).insert(compared.at(side).end(), images.measured.begin(), images.measured.end());
            superseded += images.superseded;
        }
    }
    for (const Side side : {kOld, kNew}) {
        if (!compared.at(side).empty()) continue;
        if (!diff.left_out.empty()) throw Error("nothing to compare: {}", diff.left_out.front());
        throw Error("nothing to compare: the {} snapshot holds no traced heap", kSideNames.at(side));
    }
    if (superseded > 0) {
        diff.remarks.push_back(
            fmt::format("Not counted: {} of programs that still run.", counted(superseded, "ended process")));
    }

    Comparison comparison(diff);
    comparison.add(before, compared[kOld], kOld, skip_frames);
    comparison.add(after, compared[kNew], kNew, skip_frames);
    std::erase_if(diff.callers, [](const CallerChange& change) { return change.live.rise() == 0; });
    std::ranges::stable_sort(diff.callers, std::greater(),
                             [](const CallerChange& change) { return change.live.rise(); });
    return diff;
}

}  // namespace heaptap
