// The messages between heaptap, the opener and the walker. Anything that may be long travels in a memfd.
//
//   heaptap --Start--> opener --fork--> walker        heaptap --Question--> walker
//           --Order-->        <--Need--                       <--Status--   (many, then a last with the Look)
//           <--Ending--
#pragma once

#include "base/untrusted_path.h"
#include "heap/looks/census_client.h"
#include "system/helper/sandbox.h"

namespace heaptap::looks {

/// Sent with the walker's end of its socket to heaptap.
struct Start {
    Target target;
    bool reads_programs = true;  // whether files are opened for names
    Bytes walker_bytes = 0;      // the walker's memory limit
};

/// One of the processes that a helper reads.
enum class SubjectId : std::uint32_t {};

/// Sent before each question about a process. The opener gives the walker that process alone, until the next order.
struct Order {
    SubjectId subject{};
    Pid pid{};
    std::vector<SubjectId> kept;  // all others are forgotten
};

/// Why the helper ends.
struct Ending {
    int error = 0;  // errno, if the core could not be opened
    int wait_status = 0;
};

/// A request from the walker, which cannot open files itself.
struct Need {
    enum class What : std::uint8_t {
        Access,  // an errno, or 0
        Identity,
        Mappings,
        Sizes,
        Threads,
        KernelRoots,
        CpuTime,
        Holdings,
        Memory,
        PageMap,
        Program,
        MainProgram,
        DebugFile
    };
    What what{};
    Mapping mapping;  // of a program; of a debug file only the path
    SearchRoot where{};
};

/// Written at the start of the exchange memfd, to which the walker appends the Look.
struct Question {
    census::Depth depth{};
    bool peek = false;
    std::vector<std::uint64_t> witnesses;
    Bytes memory_limit = 0;
    Order order;
    bool with_walk = false;
    std::optional<LookAllowance> allowance;
};

/// The opener's answer to a need for a list.
template <typename Value>
struct Listing {
    Value value;
    LockUse use;
};

struct Status {
    enum class State : std::uint8_t { Working, Done, Unopened, Gone, OutOfMemory, Failed };
    State state{};
    std::string text;  // the stage, or what went wrong
    std::uint32_t permille = 0;
    int error = 0;  // errno, if Unopened
};

}  // namespace heaptap::looks
