// All access to users' files goes through here. Any user can make a file that breaks its parser, or a file system that
// never answers, so other processes do the work: an opener, which has heaptap's rights and parses nothing, and for each
// question a sandboxed parser that the opener forks.
#pragma once

#include "system/process/mappings.h"
#include "trace/files/opener_client.h"

namespace heaptap {

/// Answers one question at a time. Nothing throws, and every wait has a limit. Thread-safe.
class FileInspector {
  public:
    /// Limits for headers, unwind tables and probe plans, and for names. Wall time may be three times the CPU time.
    static constexpr SandboxLimits kTableLimits{.memory_bytes = 160 * kMebibyte, .cpu_seconds = 20};
    static constexpr SandboxLimits kNameLimits{.memory_bytes = 256 * kMebibyte, .cpu_seconds = 40};

    explicit FileInspector(SandboxLimits limits, std::vector<std::string> debug_directories = {})
        : limits_(limits), debug_directories_(std::move(debug_directories)) {}

    struct Located {
        SharedHandle file;  // null if there is an error or a failure
        bool is_elf = false;
        std::uint64_t key = 0;
        int error = 0;
        std::optional<Failure> failure;
    };
    /// The exact file that is or was mapped, even if it is deleted or in another mount namespace. `root` is the
    /// process's root folder, or -1. The BPF program `key_program`, unless it is -1, computes the file's key.
    Located locate(Pid thread, int root, const Mapping& mapping, int key_program);
    Located locate_program(Pid pid);

    /// Fills in only the header and `files`. `path` is for messages.
    FileFacts read_header(const SharedHandle& file, const std::string& path);
    /// Debug files are sought beside `path`, in `root` first.
    FileFacts read_file(const SharedHandle& file, const std::string& path, int root, bool plans_probes);

    struct Found {
        NamingFiles files;
        std::optional<Failure> failure;
        std::string missing_build_id;  // of its dwz companion
    };
    /// Looks in the debug directories only.
    Found find_by_build_id(const std::string& build_id);

    struct Names {
        std::vector<SourceLocation> locations;  // of the first addresses; ask again for the rest
        std::optional<Failure> failure;         // with locations: some of them lack their DWARF data
    };
    /// `addresses` are ELF virtual addresses, preferably sorted. Returns at least one location, a failure, or both.
    Names name(const NamingFiles& files, std::span<const std::uint64_t> addresses, bool with_dwarf = true);
    /// From `/tmp/perf-PID.map` beneath `root`, with the pid as the process sees it, if `owner` or root owns that file.
    Names name_jit_code(int root, int inner_pid, uid_t owner, std::span<const std::uint64_t> addresses);

    /// Describes the runtime in `file`, which the process has loaded at `bias`. Empty on failure.
    std::optional<RuntimeDescription> describe_runtime(Pid thread, runtime_kind kind, const SharedHandle& file,
                                                       std::uint64_t bias);
    /// Names the frames by reading the process's memory.
    Names name_runtime_frames(Pid thread, runtime_kind kind, const RuntimeDescription& description,
                              std::span<const std::uint64_t> frames);

    /// Makes every present and future question fail at once.
    void cancel() const { opener_.cancel(); }

  private:
    struct Answer {
        ByteBuffer bytes;  // as much as the parser wrote
        NamingFiles handed_over;
        std::optional<Failure> failure;
    };

    Located locate(Request request, const Attachments& attachments);
    Answer parse(Question question, const NamingFiles& files, int root = -1, Pid thread = {});
    FileFacts read_facts(const Question& question, const SharedHandle& file, int root);
    [[nodiscard]] Duration time_limit() const { return std::chrono::seconds(limits_.cpu_seconds * 3); }

    SandboxLimits limits_;
    std::vector<std::string> debug_directories_;
    OpenerClient opener_;
};

/// The `main` of the opener, for a binary that finds itself started as `kInspectorName`.
int serve_as_inspector();

}  // namespace heaptap
