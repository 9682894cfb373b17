// What heaptap, the opener and a parser say to each other.
//
//   heaptap --Request--> opener --fork--> parser     The question and the answer are in a memfd, the exchange, so
//           <--Reply----        <--FileRequest--     what a parser has answered outlasts its crash.
#pragma once

#include <string_view>

#include "base/ids.h"
#include "base/untrusted_path.h"
#include "system/helper/channel.h"
#include "system/helper/sandbox.h"
#include "system/process/mappings.h"
#include "trace/files/file_facts.h"

namespace heaptap {

template <>
inline constexpr bool wire::kIsPlain<unwind_row> = true;
template <>
inline constexpr bool wire::kIsPlain<runtime_layout> = true;

/// The heaptap binary is the opener when it is started under this name.
constexpr std::string_view kInspectorName = "heaptap-inspect";

struct Request {
    enum class Action : std::uint8_t {
        LocateMapped,   // `file`, as `pid` maps it
        LocateProgram,  // of `pid`
        LocatePerfMap,  // at the path of `file`, if it belongs to `owner` or to root
        Parse,          // the parser may read the memory of `pid`, unless that is 0
    };
    Action action{};
    Pid pid{};
    Mapping file;
    std::uint32_t owner = 0;
    SandboxLimits limits;
    std::vector<std::string> folders;  // that the parser may list
    std::string build_id;              // of the files that the parser is to find
    std::vector<Place> stalled;        // places that the opener must not touch
};

/// Comes with O_PATH descriptors of the files that were located, or that the parser chose.
struct Reply {
    int error = 0;           // an errno
    bool met_stall = false;  // something was skipped because it is in Request::stalled
    bool is_elf = false;
    std::uint64_t key = 0;  // by which the BPF programs know the file
    int wait_status = 0;    // of the parser
};

/// Sent by a parser, which cannot open files itself. The opener's answer has a descriptor if it could open the file.
struct FileRequest {
    std::optional<SearchRoot> where;  // if absent, the attached files are to be handed to heaptap
    std::string path;
};

struct Question {
    /// Each job's comment lists the values of its answer, in order.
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
    std::uint64_t bias = 0;  // the load bias of the file's addresses
    RuntimeDescription description;
};

}  // namespace heaptap
