// What this kernel offers, found by trying.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/error.h"

namespace heaptap {

enum class ProbeMechanism : std::uint8_t {
    PerfEvent,  // a descriptor for each probe; closes one by one
    Multi,      // one link for all probes of a file
    Session,    // as Multi, and the program may decline the return trap
};

/// The hook at which the RSS counters of a dying address space can still be read.
enum class RssHook : std::uint8_t { Tracepoints, Fentry, Kprobe, None };

/// The hook that catches a process before it changes its mappings: the mmap lock's tracepoint, or kWriteLockFunction.
enum class CodeHook : std::uint8_t { Tracepoint, Fentry, Kprobe };
constexpr const char* kWriteLockFunction = "down_write_killable";

struct KernelFeatures {
    ProbeMechanism probes = ProbeMechanism::PerfEvent;
    RssHook rss_hook = RssHook::None;
    CodeHook code_hook = CodeHook::Tracepoint;
    bool has_full_helpers = true;  // those of bpf/helpers/full.bpf.h
    bool tables_grow = true;       // if false, hash maps are preallocated
};

/// The kernel, or this process's rights, allow no tracing.
class CannotTrace : public Error {
  public:
    explicit CannotTrace(std::string why)
        : Error("{}. `heaptap census` still works, and so does `heaptap explain` without lines of code", why),
          cause(std::move(why)) {}

    std::string cause;
};

/// What a hit costs the process when the program takes its fast path and records no sample.
struct TrapCosts {
    Duration emulated{};
    Duration stepped{};
    Duration return_trap{};  // in addition to the entry trap
    Duration round_trip{};   // from the program at an entry to the one at its return; 0 without return probes

    static constexpr std::array kParts{&TrapCosts::emulated, &TrapCosts::stepped, &TrapCosts::return_trap,
                                       &TrapCosts::round_trip};
};

/// A traced page fault without a stack walk; from the pages benchmark. Only a part varies with the host as traps do.
constexpr Duration price_of_page_fault(const TrapCosts& costs) { return Duration(280) + costs.emulated / 6; }
/// A hit of the hook on the mmap lock, with its share of the kernel's work for mapping records, in emulated traps.
constexpr double kLockHitInTraps = 0.35;

/// Throws CannotTrace, naming what is missing.
KernelFeatures detect_features();

/// Which of the capabilities needed to name the frames of other users' processes are missing.
std::vector<std::string> missing_capabilities_for_other_users();

}  // namespace heaptap
