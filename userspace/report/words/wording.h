// The words that every view uses for figures, estimates and processes. All are safe to print, and ASCII except names.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "callers/metric.h"
#include "snapshot/snapshot.h"

namespace heaptap {

constexpr std::string_view kUnknown = "unknown";

/// `1.50 MiB` or `unknown`
std::string size_text(std::optional<double> bytes);
/// `+1.50 MiB`, `-20 B`, `0 B`
std::string change_text(double bytes);
/// `+1.50 MiB/s`
std::string rate_text(double bytes_per_second);
/// `+5.27 GiB an hour`
std::string hourly_text(double bytes_per_second);
/// `42%`, `1.5%`, `<0.1%`
std::string percent_text(double ratio);
/// `1 block`, `2,000 blocks`
std::string counted(std::uint64_t count, std::string_view noun);

/// `~` before an estimate, else nothing.
std::string_view estimate_mark(const Caveats& caveats);
/// `+/-4%`, or nothing if there is no error to tell.
std::string error_text(double value, std::optional<double> error);
/// `~1.50 MiB`, `+20 B/s` or `unknown`
std::string figure_text(std::optional<double> value, Metric metric, const Caveats& caveats);
/// The same with the error: `~1.50 MiB +/-4%`
std::string figure_text(const Site& site, Metric metric, const Caveats& caveats);
std::string figure_text(const Heap& heap, Metric metric);

/// Whether a figure of 0 would be true of the whole heap: the trace began with the process, and missed nothing.
bool sees_whole_heap(const Heap& heap);
/// A heap's figure without its error. Where 0 would mislead, it is `none new` or `unknown`.
std::string headline_figure(const Heap& heap, Metric metric);
/// A clause for a heap in which no caller has anything by `metric`. Growth has `no_growth_text`.
std::string none_text(const Heap& heap, Metric metric);
/// `+1.00 MiB added by the allocator, 8.00 MiB in all`, if it adds anything.
std::optional<std::string> rounding_text(const Heap& heap);

/// `, 80% short-lived`, to follow a count of calls; or nothing.
std::string short_lived_text(const Heap& heap);

/// `exact`, or a list like `sampled, windowed`
std::string caveats_text(const Caveats& caveats);
/// `shared_memory, moved_code`
std::string blind_spot_causes(const Heap& heap);
/// Escapes `text` and ends it with a full stop.
std::string sentence(std::string_view text);

/// `shop (pid 412)`
std::string process_title(const Process& process);
/// `running`, `exited with status 1`, `killed by SIGKILL`, `OOM-killed`, `execed`
std::string state_text(const Process& process);
/// Those of `a forked copy`, `unit shop.service` and `container shop` that apply.
std::vector<std::string> process_details(const Process& process);
/// The command line, or the name where there is none, cut to about `width`.
std::string command_text(const std::string& comm, const std::optional<std::vector<std::string>>& cmdline,
                         std::size_t width);
inline std::string command_text(const Process& process, std::size_t width) {
    return command_text(process.comm, process.cmdline, width);
}
/// `shop::objects()  shop.cpp:18`, with the name abbreviated to about `name_width`.
std::string frame_text(const Frame& frame, std::size_t name_width);

}  // namespace heaptap
