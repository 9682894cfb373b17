// What heaptap, the opener and a parser say to each other.
//
//   heaptap --Request--> opener --fork--> parser     The question and the answer are in a memfd, the exchange, so
//           <--Reply----        <--FileRequest--     what a parser has answered outlasts its crash.
#pragma once

#include <string_view>

#include "base/helper_process.h"
#include "base/ids.h"
#include "inspector/file_facts.h"
#include "inspector/packet.h"
#include "inspector/wire.h"

namespace heaptap {

/// The heaptap binary is the opener when it is started under this name.
constexpr std::string_view kInspectorName = "heaptap-inspect";
constexpr int kOpenerSocket = kFirstHelperDescriptor;
constexpr int kOpenerStatusFile = kOpenerSocket + 1;

/// A hash for something that can stall: a file system, or a folder in which a path is looked up.
enum class Place : std::uint64_t { None };

/// The opener keeps this up to date in a memfd, which heaptap reads when a reply is late.
struct OpenerStatus {
    Place place = Place::None;  // what it is waiting for
    std::int64_t parser = 0;    // a pid
};

struct ParserLimits {
    std::uint64_t memory_bytes = 0;
    std::uint64_t cpu_seconds = 0;
};
constexpr std::uint64_t kMaxExchangeBytes = 36 * kMebibyte;

struct Request {
    enum class Action : std::uint8_t {
        LocateMapped,   // the file of `pid` from `start` to `end`, or else the one with `inode` at `path`
        LocateProgram,  // of `pid`
        LocatePerfMap,  // at `path`, if it belongs to `owner` or to root
        Parse,          // with the memory of `pid` to read, unless that is 0
    };
    Action action{};
    Pid pid{};
    std::uint64_t start = 0;
    std::uint64_t end = 0;
    std::uint64_t inode = 0;
    std::uint32_t owner = 0;
    std::string path;
    ParserLimits limits;
    std::vector<std::string> folders;  // which the parser may list
    std::string build_id;              // of the files that the parser is to find
    std::vector<Place> stalled;        // which the opener must not touch
};
inline auto fields(Request& it) {
    return std::tie(it.action, it.pid, it.start, it.end, it.inode, it.owner, it.path, it.limits, it.folders,
                    it.build_id, it.stalled);
}

/// Comes with O_PATH descriptors of the files that were located, or that the parser chose.
struct Reply {
    int error = 0;           // an errno
    bool met_stall = false;  // something was left untouched, being in Request::stalled
    bool is_elf = false;
    std::uint64_t key = 0;  // by which the BPF programs know the file
    int wait_status = 0;    // of the parser
};
inline auto fields(Reply& it) { return std::tie(it.error, it.met_stall, it.is_elf, it.key, it.wait_status); }

enum ParserExit : std::uint8_t { kParserDone, kParserFailed, kParserOutOfMemory, kParserUnconfined };

/// From a parser, which can open nothing. The opener answers with a descriptor, or without.
struct FileRequest {
    std::optional<DebugSearch::Where> where;  // if absent, the attached files are to be handed to heaptap
    std::string path;
};
inline auto fields(FileRequest& it) { return std::tie(it.where, it.path); }

struct Question {
    /// Each with the values of its answer, in order.
    enum class Job : std::uint8_t {
        ReadHeader,     // FileHeader
        ReadFile,       // FileHeader, UnwindTable, the bytes of a copy, FilePlan, a fuller UnwindTable or an empty one;
                        // hands over the debug files
        FindByBuildId,  // the build id of a dwz companion that is missing; hands over the file and its debug files
        NameCode,       // a SourceLocation for each address from the symbols, then for the first few or all from DWARF
        NameJitCode,    // AddressNames
        DescribeRuntime,    // RuntimeDescription
        NameRuntimeFrames,  // a SourceLocation for each address
    };
    Job job{};
    std::string path;
    std::string build_id;
    bool plans_probes = false;
    bool debug_data = true;  // whether to search for debug files, or to read DWARF
    std::vector<std::string> debug_directories;
    std::vector<std::uint64_t> addresses;
    std::uint8_t runtime = RUNTIME_NONE;
    std::uint64_t bias = 0;  // what loading has added to the file's addresses
    RuntimeDescription description;
};
inline auto fields(Question& it) {
    return std::tie(it.job, it.path, it.build_id, it.plans_probes, it.debug_data, it.debug_directories, it.addresses,
                    it.runtime, it.bias, it.description);
}

inline auto fields(AddressRange& it) { return std::tie(it.start, it.end); }
inline auto fields(Segment& it) { return std::tie(it.address, it.file_offset, it.size, it.executable); }
inline auto fields(FileHeader& it) { return std::tie(it.refusal, it.build_id, it.is_go, it.segments, it.runtime); }
inline auto fields(RuntimeDescription& it) { return std::tie(it.state, it.layout, it.interpreter_code, it.fields); }
inline auto fields(SourceFrame& it) { return std::tie(it.function, it.file, it.line); }
inline auto fields(SourceLocation& it) { return std::tie(it.frames, it.function_address); }

// The bindings stop compiling when a member is added. List it here, and check it in file_facts.cpp.
inline auto fields(Probe& it) {
    auto& [symbol, file_offset, operation, pointer, size, count, stack_growth, return_probe, emulated, code, leaf] = it;
    return std::tie(symbol, file_offset, operation, pointer, size, count, stack_growth, return_probe, emulated, code,
                    leaf);
}
inline auto fields(ProbeSet& it) {
    auto& [probes, left_out] = it;
    return std::tie(probes, left_out);
}
inline auto fields(AllocatorBuild& it) {
    auto& [prefix, quantum, page_bytes, max_class_bytes, has_unwinder] = it;
    return std::tie(prefix, quantum, page_bytes, max_class_bytes, has_unwinder);
}
inline auto fields(ProbePlan& it) {
    auto& [kind, allocator, build, with_return_probes, without_return_probes, slow_with, slow_without, inner_code] = it;
    return std::tie(kind, allocator, build, with_return_probes, without_return_probes, slow_with, slow_without,
                    inner_code);
}
inline auto fields(FilePlan& it) {
    auto& [plans, hidden_allocators, settings] = it;
    return std::tie(plans, hidden_allocators, settings);
}

/// Adds to the end of an exchange.
bool append_to_exchange(int exchange, ByteSpan bytes);
/// What an exchange holds from `offset` on.
ByteBuffer read_exchange(int exchange, std::uint64_t offset);

}  // namespace heaptap
