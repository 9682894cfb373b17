#include "cli/doctor.h"

#include <fmt/format.h>
#include <sys/utsname.h>

#include <memory>

#include "base/error.h"
#include "base/output_file.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/arguments.h"
#include "cli/feature_table.h"
#include "system/arch/cpu.h"
#include "system/process/proc_files.h"
#include "trace/tracer/tracer.h"

namespace heaptap::cli {
namespace {

constexpr Duration kObservation = std::chrono::seconds(2);
// The cost of recording a call, in emulated traps, as measured by the cost benchmark.
constexpr double kRecordingInTraps = 1.6;

std::string line(std::string_view topic, std::string_view text) { return fmt::format("  {:<16}{}\n", topic, text); }
std::string microseconds(Duration cost) { return fmt::format("{:.1f} us", seconds(cost) * 1e6); }

std::string_view describe(ProbeMechanism mechanism) {
    if (mechanism == ProbeMechanism::Session)
        return "sessions: an unsampled call takes no return trap, and windows close at once";
    if (mechanism == ProbeMechanism::Multi)
        return "multi links: windows close at once, but every allocation takes a return trap";
    return "perf events: they close one by one, so windows are rare, and may give way to --pages";
}

std::string_view describe(RssHook hook) {
    if (hook == RssHook::None)
        return "unknown once a process has ended: no fentry, no kprobes and no late enough tracepoint";
    return hook == RssHook::Tracepoints ? "exact, from the exec and exit tracepoints"
                                        : "exact, from a hook on exit_mmap";
}

std::string system_name() {
    utsname system{};
    uname(&system);
    return printable(fmt::format("Linux {} on {}", system.release, system.machine));
}

std::string describe_returns(const HostFacts& host) {
    if (kPrefersReturnInstructions) return "rarely needed: a probe on a return instruction costs an emulated trap";
    return host.return_probes_are_safe
               ? "safe, also under seccomp"
               : "not used, as they could kill a process under seccomp; returns cost a stepped trap";
}

std::string describe_host(const HostFacts& host) {
    const auto missing = missing_capabilities_for_other_users();
    return system_name() + ": heaptap can trace here.\n" +
           line("privileges", missing.empty()
                                  ? "enough for any process"
                                  : fmt::format("without {}, other users' processes may have no heap or names",
                                                fmt::join(missing, ", "))) +
           line("uprobes", describe(host.features.probes)) + line("return probes", describe_returns(host)) +
           line("max RSS", describe(host.features.rss_hook)) +
           line("a trap costs",
                fmt::format("{} emulated, {} stepped, {} more for a return", microseconds(host.costs.emulated),
                            microseconds(host.costs.stepped), microseconds(host.costs.return_trap)));
}

std::string predict(const HostFacts& host, const Heap& heap, double faults_per_second) {
    const double rate = static_cast<double>(heap.allocations) / heap.traced_seconds.value_or(1);
    const double trap = seconds(host.costs.emulated);
    const double return_trap = seconds(host.return_cost());
    const bool skips_return = host.features.probes == ProbeMechanism::Session && host.prefers_return_probes();
    const double sampled = rate * (2 * trap + (skips_return ? 0 : return_trap));
    const double exact = rate * ((2 + kRecordingInTraps) * trap + return_trap);
    const auto share = [](double cost) { return fmt::format("~{:.{}f}% of a CPU", cost * 100, cost < 0.1 ? 2 : 0); };
    const std::string by_default = heap.caveats.windowed
                                       ? fmt::format("at most {:g}%, with probes in place ~{:.0f}% of the time",
                                                     kDefaultBudget * 100, heap.coverage_ratio.value_or(0) * 100)
                                       : share(heap.overhead_ratio.value_or(0)) + ", without a break";
    return line("allocator", heap.allocator) +
           line("call rate",
                fmt::format("~{} allocations a second, and as many frees", format_count(std::llround(rate)))) +
           "Predicted cost at this rate:\n" + line("default", by_default) +
           line("--sample-bytes", share(sampled) + " (512k, with --budget off)") + line("--exact", share(exact)) +
           line("--pages", share(faults_per_second * seconds(price_of_page_fault(host.costs))) + " (with --no-heap)");
}

std::string examine(Tracer& tracer, Pid pid) {
    const auto faults = [&] { return static_cast<double>(read_page_faults(pid).value_or(0)); };
    const double faults_before = faults();
    const Instant start = now();
    while (now() - start < kObservation && tracer.running_images() > 0) tracer.poll(start + kObservation - now());
    const double fault_rate = std::max(0.0, faults() - faults_before) / seconds(now() - start);
    tracer.stop();

    const Process process = tracer.snapshot({.pid = pid, .timelines = false, .sites = false}).processes.at(0);
    const std::string title =
        fmt::format("\n{} ({}), watched for {}:\n", printable(process.comm), raw(pid), format_duration(now() - start));
    if (!process.heap) return title + line("no heap", printable(process.untraced_reason.value_or("")));
    return title + predict(tracer.host_facts(), *process.heap, fault_rate);
}

void diagnose(const std::vector<Pid>& pids) try {
    Tracer tracer({.selector = {.pids = pids}, .tracing = {.budget = kDefaultBudget}});
    write_standard_output(describe_host(tracer.host_facts()) + describe_features(tracer.host_facts().features));
    if (!pids.empty()) write_standard_output(examine(tracer, pids[0]));
} catch (const CannotTrace&) {
    write_standard_output(system_name() + ": heaptap cannot trace here.\n" + describe_features(std::nullopt));
    throw;
}

}  // namespace

Command add_doctor(CLI::App& app) {
    auto words = std::make_shared<std::vector<std::string>>();
    CLI::App* options =
        app.add_subcommand("doctor", "What this kernel allows; for a process, what tracing it would cost");
    add_pid_option(*options, *words, "Trace this process for two seconds, within the default budget")->type_name("PID");
    return {options, [words] {
                const std::vector<Pid> pids = parse_pids(*words);
                if (pids.size() > 1)
                    throw UsageError("doctor examines one process at a time; give one, such as -p {}", raw(pids[0]));
                diagnose(pids);
                return kSuccess;
            }};
}

}  // namespace heaptap::cli
