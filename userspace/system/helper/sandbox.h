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

/// Restricts this process to computing within `limits` and using the descriptors `kept`. It cannot open a file, make a
/// socket, send a signal or start a process. Returns false if the sandbox could not be set up.
bool confine(const std::vector<int>& kept, SandboxLimits limits, Work work = Work::Parsing);

/// The opener's side of its child.
class SandboxedChild {
  public:
    struct Terms {
        const char* name = nullptr;
        std::vector<int> kept;  // descriptors to keep open; -1 is ignored
        SandboxLimits limits;
        Work work = Work::Parsing;
    };

    /// Forks. `main` gets the child's socket to the opener, and returns the exit status.
    SandboxedChild(StallGuard& guard, Terms terms, const std::function<int(int socket)>& main);

    /// The errno if the child could not be started, else 0.
    [[nodiscard]] int error() const { return error_; }
    /// Replies to each of the child's packets with the file that `answer` opens, until the child exits, heaptap hangs
    /// up or `answer` returns nothing. Returns the child's wait status. `obey` gets heaptap's packets, and before any
    /// that the child has sent since.
    int serve(const std::function<std::optional<Fd>(Packet&)>& answer,
              const std::function<void(const Packet&)>& obey = {});

  private:
    StallGuard& guard_;
    Fd socket_;
    pid_t pid_ = -1;
    int error_ = 0;
};

/// The child's side. Returns an invalid Fd if the opener refuses, and nothing if the opener is gone.
std::optional<Fd> ask_opener(int socket, ByteSpan request, const Attachments& attachments = {});

}  // namespace heaptap
