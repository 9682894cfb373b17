// Where to place uprobes in one ELF file so that every call of its allocator is seen, cheaply and harmlessly.
// The result is plain data.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/address_range.h"
#include "binary/elf/elf_file.h"
#include "bpf/arch/frames.h"
#include "heap/allocators/allocators.h"

namespace heaptap {

constexpr std::size_t kMaxProbesInSet = 512;
constexpr std::size_t kMaxInnerRanges = 256;

struct Probe {
    std::string symbol;
    std::uint64_t file_offset = 0;
    Operation operation = Operation::Free;
    // The register of each argument when the probe fires, which is before its instruction runs. An Exit reads the
    // call's result from the return register, or from `pointer` if that is set: calloc may end in a jump to memset.
    std::optional<Register> pointer;
    std::optional<Register> size;
    std::optional<Register> count;
    std::uint32_t stack_growth = 0;      // bytes pushed since the function's start: a multiple of 8, under 2048
    bool return_probe = false;           // the result is read by a uretprobe; implies stack_growth == 0
    bool emulated = false;               // the kernel emulates the instruction instead of stepping it
    std::array<std::uint8_t, 8> code{};  // the bytes of the file at `file_offset`
    bool leaf = false;                   // never passes through another allocating probe
};

/// One way to probe an allocator.
struct ProbeSet {
    /// At distinct offsets, at most kMaxProbesInSet, the busiest (malloc, free, new, delete) first.
    std::vector<Probe> probes;
    /// Entries whose calls go unseen: their code could not be decoded or followed, or a bound was reached.
    std::vector<std::string> left_out;
};

enum class ReturnProbes { Allowed, Forbidden };
/// Where the kernel emulates a return instruction, a probe on it costs less than a return probe.
constexpr bool kPrefersReturnInstructions = EMULATES_RETURNS != 0;

struct ProbePlan {
    AllocatorKind kind{};
    std::string allocator;           // its name
    AllocatorBuild build;            // for rounded_size() and walks_stacks()
    ProbeSet with_return_probes;     // on CPUs that emulate `ret`, has return probes only as a last resort
    ProbeSet without_return_probes;  // each return instruction has a probe
    // Probes on the functions that allocate when the thread's cache cannot; empty if none was found. Each is an
    // Allocate or an Exit, and its `size` may be rounded up or missing. Unless the kernel emulates returns, no offset
    // is shared with the matching entry set, so an Exit may be on the instruction before a return. There `stack_growth`
    // applies, and the caller's frame pointer may not be restored yet, so the Allocate saves it.
    ProbeSet slow_path_with_return_probes;
    ProbeSet slow_path_without_return_probes;
    /// File offsets of the entries, and of the code between them and the slow path: the frames that a probe on the
    /// entry would not have seen. Sorted, and at most kMaxInnerRanges.
    std::vector<AddressRange> inner_code;

    [[nodiscard]] const ProbeSet& choose(ReturnProbes return_probes) const {
        return return_probes == ReturnProbes::Allowed ? with_return_probes : without_return_probes;
    }
    [[nodiscard]] const ProbeSet& slow_path(ReturnProbes return_probes) const {
        return return_probes == ReturnProbes::Allowed ? slow_path_with_return_probes : slow_path_without_return_probes;
    }
};

struct FilePlan {
    /// One for each allocator that has entries: a static program may hold two. A set in it may have no probes.
    std::vector<ProbePlan> plans;
    /// The names of allocators that the file holds, but whose entries have no symbols.
    std::vector<std::string> hidden_allocators;
    /// For ProcessSettings::compiled_in. A file with no allocator may have some.
    std::vector<std::string> settings;
    bool was_refused = false;  // the parser's plan was unsound, so the file may hold an allocator without probes
};

/// `debug_file` holds the symbols that were stripped from `file`, or is null.
FilePlan plan_probes(const ElfFile& file, const ElfFile* debug_file = nullptr);

}  // namespace heaptap
