// The child of an opener, in which untrusted bytes are read.
#pragma once

#include <functional>

#include "system/helper/channel.h"
#include "system/helper/stall_guard.h"

namespace heaptap {

struct SandboxLimits {
    std::uint64_t memory_bytes = 0;
    std::uint64_t cpu_seconds = 0;
};

enum SandboxExit : std::uint8_t { kChildDone, kChildFailed, kChildOutOfMemory, kChildUnconfined };

/// A census may also start threads, and scan a page map.
enum class Work : bool { Parsing, Census };

/// Leaves this process able to compute within `limits`, to use the descriptors `kept`, and nothing else. It cannot
/// open a file, make a socket, signal or start a process. Returns false if that could not be brought about.
bool confine(const std::vector<int>& kept, SandboxLimits limits, Work work = Work::Parsing);

/// The opener's side of its child.
class SandboxedChild {
  public:
    struct Terms {
        const char* name = nullptr;
        std::vector<int> kept;  // negative ones are passed over
        SandboxLimits limits;
        Work work = Work::Parsing;
    };

    /// Forks. `main` gets the child's socket to the opener, and returns the exit status.
    SandboxedChild(StallGuard& guard, Terms terms, const std::function<int(int socket)>& main);

    /// An errno if it could not be started.
    [[nodiscard]] int error() const { return error_; }
    /// Gives it the file that `answer` opens for each of its packets, until it ends, heaptap hangs up or `answer` has
    /// no value. Returns its wait status.
    int serve(const std::function<std::optional<Fd>(Packet&)>& answer);

  private:
    StallGuard& guard_;
    Fd socket_;
    pid_t pid_ = -1;
    int error_ = 0;
};

/// The child's side: no descriptor if the opener refuses, and nothing if it is gone.
std::optional<Fd> ask_opener(int socket, ByteSpan request, const Attachments& attachments = {});

}  // namespace heaptap
