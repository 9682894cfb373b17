// Heap bytes are untrusted input, so a census runs in two helper processes. The opener, `heaptap-census`, has heaptap's
// privileges, and opens files but parses none. The walker, `heaptap-walker`, is forked from it and has no privileges.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string_view>

#include "base/error.h"
#include "base/wakeup.h"
#include "heap/looks/look.h"
#include "heap/looks/look_schedule.h"
#include "system/cgroup/own_room.h"
#include "system/helper/opener.h"

namespace heaptap::looks {

/// The heaptap binary is the helper when it is started under this name.
constexpr std::string_view kHelperName = "heaptap-census";
constexpr std::size_t kMaxWitnesses = 250'000;
/// Memory that the helper may use beyond its `memory_limit`, for names, buffers and stacks.
constexpr Bytes kHelperOverheadBytes = Bytes{512} << 20U;

/// A running process, or else a core.
struct Target {
    std::optional<Pid> pid;
    std::string core;
    std::string program;  // the core's executable, if it has moved
    std::vector<std::string> debug_directories;
    /// Limits the tables of blocks and pointers. The default is 2 GiB or half of the available memory, whichever is
    /// less. Each look also stays within half of the spare memory of heaptap's cgroups.
    std::optional<Bytes> memory_limit;
};

/// A default for Target::memory_limit: `wanted`, or half of the machine's available memory if that is less.
Bytes affordable_limit(Bytes wanted);

struct LookOptions {
    census::Depth depth = census::Depth::Graph;
    bool peek = false;
    std::vector<std::uint64_t> witnesses;
    bool with_walk = false;  // fills Look::walk
    std::optional<LookAllowance> allowance;
    Duration time_limit = std::chrono::minutes(10);
    int cancel_when_readable = -1;                                            // a descriptor, such as that of Signals
    std::function<void(std::string_view stage, double share_done)> progress;  // the stage is printable
};

/// Its message names the cause and the cure, and is printable.
class LookError : public Error {
  public:
    enum class Cause : std::uint8_t { Gone, Forbidden, Cancelled, TimedOut, Failed };  // Gone: it exited or called exec

    LookError(Cause cause, const std::string& message) : Error("{}", message), cause_(cause) {}
    [[nodiscard]] Cause cause() const { return cause_; }

  private:
    Cause cause_;
};

struct CensusHelper;

/// Lets the processes of one program, user and mount namespace share a helper, and the symbols that it has read. Its
/// clients must take one look at a time, and have the same limit and debug directories.
class HelperPool {
  public:
    static constexpr std::size_t kMaxSubjects = 256;  // of one helper

    /// Null if none has room for the process.
    std::shared_ptr<CensusHelper> find(Pid pid);
    void add(Pid pid, const std::shared_ptr<CensusHelper>& helper);
    std::size_t size();

  private:
    std::multimap<std::string, std::weak_ptr<CensusHelper>> helpers_;
};

/// Takes looks at one image through a helper, which starts at the first look and lives as long as its clients. Keys are
/// therefore stable between looks. Only `cancel` may be called from another thread.
class CensusClient {
  public:
    explicit CensusClient(Target target, HelperPool* pool = nullptr);
    CensusClient(const CensusClient&) = delete;
    CensusClient& operator=(const CensusClient&) = delete;
    ~CensusClient();

    /// Throws LookError, and then every later look rethrows it: make a new client to try again.
    Look look(const LookOptions& options);
    /// Makes the current look and all later ones end at once.
    void cancel() const { cancelled_.ring(); }

  private:
    void join_helper(Bytes walker_bytes, bool is_cramped);
    void leave_helper();
    Look attempt(const LookOptions& options, Instant deadline);
    void await_answer(const LookOptions& options, Instant deadline);
    [[noreturn]] void fail_for_stall(Watchdog::Stall stall) const;
    [[nodiscard]] std::string cure_for_lack_of_memory() const;
    [[noreturn]] void fail_for_lack_of_room(const OwnRoom& room) const;
    [[noreturn]] void fail_to_open(int error) const;
    [[noreturn]] void fail_as_opener_says();
    [[nodiscard]] std::string title() const;

    Target target_;
    HelperPool* pool_;
    std::shared_ptr<CensusHelper> helper_;
    std::uint32_t subject_ = 0;  // in the helper
    std::size_t looks_ = 0;      // through that helper
    bool reads_programs_ = true;
    std::optional<LookError> error_;
    Wakeup cancelled_;
};

/// Whether one more CensusClient could start its helper, and leave some descriptors for other work.
bool has_descriptors_for_helper();

/// The `main` of the helper, for a binary that finds itself started as `kHelperName`.
int serve_as_census_helper();

}  // namespace heaptap::looks
