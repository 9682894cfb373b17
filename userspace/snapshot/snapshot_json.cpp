#include "snapshot/snapshot_json.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "base/error.h"
#include "base/gzip.h"
#include "base/text.h"
#include "base/units.h"
#include "snapshot/snapshot_reader.h"
#include "snapshot/snapshot_schema.h"

namespace heaptap {
namespace {

/// Keeps every sum and difference that a view may form within a signed 64-bit number.
constexpr double kLargestSum = 0x1p61;
/// Keeps every duration within the range of Duration.
constexpr double kMaxSeconds = 1e9;

void check_size(std::size_t bytes) {
    if (bytes > kMaxSnapshotBytes) throw Error("it is larger than the limit of {}", format_bytes(kMaxSnapshotBytes));
}

std::string read_to_end(int descriptor) {
    constexpr std::size_t kChunkBytes = std::size_t{1} << 16U;
    std::string data;
    struct stat status {};
    if (fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode)) {
        check_size(status.st_size);
        data.reserve(status.st_size);
    }
    std::string chunk(kChunkBytes, '\0');
    while (const ssize_t count = read(descriptor, chunk.data(), chunk.size())) {
        if (count < 0 && errno == EINTR) continue;
        if (count < 0) throw Error("{}", errno_text());
        check_size(data.size() + count);
        data.append(chunk, 0, count);
    }
    return data;
}

double magnitude(const Site& site) {
    double sum = std::abs(site.growth_bytes_per_second.value_or(0));
    for (const std::uint64_t figure :
         {site.allocations, site.allocated_bytes, site.live_blocks, site.live_bytes, site.bytes_at_peak.value_or(0),
          site.live_bytes_error.value_or(0), site.allocated_bytes_error.value_or(0)}) {
        sum += static_cast<double>(figure);
    }
    return sum;
}

double magnitude(const PageSite& site) {
    return static_cast<double>(site.faulted_bytes) + static_cast<double>(site.resident_bytes.value_or(0));
}

double magnitude(const SampleGroup& group) { return std::abs(group.bytes) + static_cast<double>(group.count); }

double magnitude(const Finding& finding) {
    double sum = std::abs(finding.growth_bytes_per_second.value_or(0)) + static_cast<double>(finding.bytes) +
                 static_cast<double>(finding.blocks.value_or(0));
    for (const BlockGroup& group : finding.groups) {
        sum += static_cast<double>(group.bytes) + static_cast<double>(group.blocks);
    }
    return sum;
}

const Stack& stack_of(const Finding& finding) {
    static const Stack kNone;
    return finding.stack ? *finding.stack : kNone;
}

const Stack& stack_of(const auto& site) { return site.stack; }

/// Checks that the values of a snapshot agree with each other.
class Checker {
  public:
    explicit Checker(std::size_t frame_count) : frame_count_(frame_count) {}

    void check(Process& process, const std::string& place) {
        if (process.pages) check_sites(process.pages->sites, place + ".pages.sites");
        if (process.kernel) check_sites(process.kernel->sites, place + ".kernel.sites");
        check_sites(process.findings, place + ".findings");
        for (const Finding& finding : process.findings) check_series(finding.history, place + ".findings");
        if (process.readings) check_readings(*process.readings, place + ".readings");
        for (const MemoryPart& part : process.resident_by_kind) add(part.bytes, place + ".resident_by_kind");
        if (process.census) check_census(*process.census, place + ".census");
        if (const auto& timeline = process.timeline) {
            const auto intervals = static_cast<double>(std::max<std::size_t>(timeline->points.size(), 1));
            check_range(timeline->interval_seconds, kMaxSeconds / intervals, place + ".timeline.interval_seconds");
        }
        if (!process.heap) return;
        Heap& heap = *process.heap;
        check_sites(heap.sites, place + ".heap.sites");
        check_range(heap.traced_seconds, kMaxSeconds, place + ".heap.traced_seconds");
        check_range(heap.coverage_ratio, kLargestSum, place + ".heap.coverage_ratio");
        check_range(heap.overhead_ratio, kLargestSum, place + ".heap.overhead_ratio");
        check_range(heap.budget_ratio, kLargestSum, place + ".heap.budget_ratio");
        if (repair_totals(heap)) {
            process.notes.emplace_back("The totals in the file are not the sums over its sites; the sums are shown.");
        }
    }

    static void check_series(const Series& series, const std::string& place) {
        double earlier = 0;
        for (const Reading& reading : series) {
            if (std::isnan(reading.bytes) || reading.seconds < std::exchange(earlier, reading.seconds) ||
                reading.seconds > kMaxSeconds)
                throw Error("a series in {} must consist of pairs of seconds and bytes, in order of time", place);
        }
    }

  private:
    void check_readings(const Readings& readings, const std::string& place) {
        for (const Total& total : readings.totals) check_series(total.history, place + ".totals");
        for (const auto* parts : {&readings.parts, &readings.size_classes}) {
            for (const Part& part : *parts) {
                for (const Series* series : {&part.finding.history, &part.mapped, &part.touched})
                    check_series(*series, place + ".parts");
                if (part.finding.stack || part.finding.growth_bytes_per_second || part.finding.ceiling_bytes)
                    throw Error("a finding in {}.parts has been judged already", place);
                check_sites(std::vector{part.finding}, place + ".parts");
                check_sites(part.samples, place + ".parts[].samples");
                add(part.room_bytes.value_or(0), place);
            }
        }
    }

    static void check_range(std::optional<double> value, double largest, const std::string& place) {
        if (value && *value < 0) throw Error("{} is {}, but must not be negative", place, *value);
        if (value > largest) throw Error("{} is {}, which is too large", place, *value);
    }

    void add(Bytes bytes, const std::string& place) {
        sum_ += static_cast<double>(bytes);
        if (sum_ > kLargestSum) throw Error("the figures up to {} are too large to add up", place);
    }

    void check_census(const Census& census, const std::string& place) {
        check_range(census.seconds, kMaxSeconds, place + ".seconds");
        for (const Bytes bytes : {census.used_blocks, census.used_bytes, census.free_resident_bytes,
                                  census.releasable_bytes, census.unreachable_bytes.value_or(0)}) {
            add(bytes, place);
        }
        for (const BlockGroup& group : census.groups) add(std::max(group.bytes, group.blocks), place);
        for (std::size_t index = 0; index < census.holders.size(); index++) {
            const HolderNode& holder = census.holders[index];
            add(std::max(holder.bytes, holder.blocks), place);
            if (holder.parent >= index) {
                throw Error("{}.holders[{}].parent is {}, but must be an earlier index", place, index, *holder.parent);
            }
        }
    }

    /// Recomputes the totals if they are not the sums over the sites, as after someone has removed sites with jq.
    static bool repair_totals(Heap& heap) {
        Heap summed;
        summed.sites = std::move(heap.sites);
        sum_sites(summed);
        heap.sites = std::move(summed.sites);
        const auto totals = [](Heap& of) {
            return std::tie(of.allocations, of.allocated_bytes, of.live_blocks, of.live_bytes);
        };
        if (totals(heap) == totals(summed)) return false;
        sum_sites(heap);
        return true;
    }

    template <typename AnySite>
    void check_sites(const std::vector<AnySite>& sites, const std::string& place) {
        for (std::size_t index = 0; index < sites.size(); index++) {
            const Stack& stack = stack_of(sites[index]);
            const auto stray = std::ranges::find_if(stack, [this](FrameId id) { return raw(id) >= frame_count_; });
            if (stray != stack.end()) {
                throw Error("{}[{}].stack[{}] is {}, but there are only {} frames", place, index, stray - stack.begin(),
                            raw(*stray), frame_count_);
            }
            sum_ += magnitude(sites[index]);
            if (sum_ > kLargestSum) throw Error("the figures up to {}[{}] are too large to add up", place, index);
        }
    }

    std::size_t frame_count_;
    double sum_ = 0;
};

Snapshot parse_plain(std::string_view text) {
    if (text.empty()) throw Error("it is empty");
    if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
        throw Error("it is in UTF-16; convert it with iconv -f UTF-16 -t UTF-8");
    }
    Snapshot snapshot = read_snapshot_json(text);
    Checker checker(snapshot.frames.size());
    for (std::size_t index = 0; index < snapshot.processes.size(); index++) {
        checker.check(snapshot.processes[index], fmt::format(".processes[{}]", index));
    }
    for (const Account& account : snapshot.accounts) {
        for (const AccountPart& part : account.parts) Checker::check_series(part.history, ".accounts");
    }
    return snapshot;
}

}  // namespace

std::string_view kind_name(MemoryKind kind) { return schema::name_of(kind); }

Snapshot parse_snapshot(std::string_view data) {
    check_size(data.size());
    return is_gzip(data) ? parse_plain(gunzip(data, kMaxSnapshotBytes)) : parse_plain(data);
}

Snapshot load_snapshot(const std::string& path) {
    try {
        if (path == "-") return parse_snapshot(read_to_end(STDIN_FILENO));
        const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
        if (!file) throw Error("{}", errno_text());
        return parse_snapshot(read_to_end(file.get()));
    } catch (const Error& error) {
        throw Error("cannot read the snapshot {}: {}", path == "-" ? "on standard input" : printable(path),
                    error.what());
    }
}

void save_snapshot(const Snapshot& snapshot, OutputFile& file) {
    const std::string json = to_json(snapshot);
    file.path().ends_with(".gz") ? file.commit(gzip(json)) : file.commit(json);
}

}  // namespace heaptap
