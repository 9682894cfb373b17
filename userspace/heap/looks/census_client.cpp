#include "heap/looks/census_client.h"

#include <sys/wait.h>

#include "base/text.h"
#include "base/units.h"
#include "heap/looks/census_helper.h"
#include "heap/looks/ptrace_rules.h"
#include "system/cgroup/memory_limit.h"
#include "system/process/descriptors.h"
#include "system/process/proc_files.h"

namespace heaptap::looks {
namespace {

using Cause = LookError::Cause;

constexpr Duration kMaxTimeWithoutProgress = std::chrono::seconds(30);
// Abandon a look when heaptap's cgroup has less than this to spare, before the whole command runs out of memory.
constexpr Bytes kLastSpareBytes = Bytes{2} << 20U;
constexpr std::size_t kMaxMessageBytes = 400;

/// The helper crashed or stalled, and a program's file may be to blame.
class HelperTrouble : public LookError {
  public:
    explicit HelperTrouble(const std::string& message) : LookError(Cause::Failed, message) {}
};

bool is_readable(int descriptor) { return wait_readable({descriptor}, Duration::zero()); }

}  // namespace

bool has_descriptors_for_helper() {
    constexpr std::size_t kDescriptorsToStart = 16;
    return has_spare_descriptors(kDescriptorsToStart);
}

Bytes affordable_limit(Bytes wanted) { return std::min(wanted, read_machine_memory().room() / 2); }

CensusClient::CensusClient(Target target, HelperPool* pool) : target_(std::move(target)), pool_(pool) {
    if (!target_.memory_limit) target_.memory_limit = affordable_limit(census::kDefaultMemoryLimit);
}

CensusClient::~CensusClient() { leave_helper(); }

void CensusClient::join_helper(Bytes walker_bytes, bool is_cramped) {
    const bool may_share = pool_ != nullptr && target_.pid && reads_programs_;
    if (may_share) helper_ = pool_->find(*target_.pid);
    if (!helper_) {
        helper_ = std::make_shared<CensusHelper>(Start{target_, reads_programs_, walker_bytes}, is_cramped);
        if (may_share) pool_->add(*target_.pid, helper_);
    }
    subject_ = helper_->subjects_ever++;
    helper_->subjects.push_back(SubjectId{subject_});
    looks_ = 0;
}

void CensusClient::leave_helper() {
    if (!helper_) return;
    std::erase(helper_->subjects, SubjectId{subject_});
    if (!helper_->is_idle) helper_->opener.hang_up();
    helper_.reset();
}

std::string CensusClient::title() const {
    return target_.pid ? fmt::format("process {}", raw(*target_.pid)) : "the core " + printable(target_.core);
}

void CensusClient::fail_for_lack_of_room(const OwnRoom& room) const {
    throw LookError(Cause::Failed, fmt::format("there is no room for a census of {}: {}", title(), room.shortage()));
}

void CensusClient::fail_to_open(int error) const {
    if (target_.pid && (error == EACCES || error == EPERM))
        throw LookError(Cause::Forbidden, fmt::format("{} may not be read: {}", title(), why_forbidden(*target_.pid)));
    if (target_.pid && (error == ENOENT || error == ESRCH)) throw LookError(Cause::Gone, title() + " has ended");
    throw LookError(Cause::Failed,
                    fmt::format("cannot read {}: {}", title(),
                                error == EINVAL ? "it is empty, or no regular file" : errno_text(error)));
}

void CensusClient::fail_as_opener_says() {
    const int socket = helper_->opener.socket();
    const auto ending = wait_readable({socket}, std::chrono::seconds(5)) ? receive<Ending>(socket) : std::nullopt;
    const bool was_killed = !ending || ending->wait_status == W_EXITCODE(0, SIGKILL);
    if (was_killed && helper_->oom_kills.take() > 0) {
        note_shortage(fmt::format("The OOM killer ended the helper of heaptap that was reading {}.", title()));
        throw LookError(Cause::Failed, fmt::format("the OOM killer ended the census of {}; try a lower --memory-limit, "
                                                   "or run heaptap where there is more memory",
                                                   title()));
    }
    if (!ending) throw LookError(Cause::Failed, fmt::format("the process that was reading {} was killed", title()));
    if (ending->error != 0) fail_to_open(ending->error);
    const int status = ending->wait_status;
    if (WIFEXITED(status) && WEXITSTATUS(status) == kChildUnconfined) {
        throw LookError(Cause::Failed, "the census could not be confined; heaptap needs a kernel with seccomp filters");
    }
    if (was_killed) throw LookError(Cause::Failed, fmt::format("the census of {} was killed", title()));
    throw HelperTrouble(fmt::format(
        "the census of {} crashed ({} {}), which is a fault in heaptap; the process is unharmed", title(),
        WIFSIGNALED(status) ? "signal" : "status", WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status)));
}

void CensusClient::fail_for_stall(Watchdog::Stall stall) const {
    if (stall == Watchdog::Stall::Stopped)
        throw LookError(Cause::Failed, fmt::format("the census of {} stalled: a signal stopped its helper", title()));
    const bool on_file = stall == Watchdog::Stall::OnFileSystem;
    throw HelperTrouble(fmt::format("the census of {} came to a standstill: {}", title(),
                                    on_file ? "a file system does not answer" : "its memory or files are locked"));
}

std::string CensusClient::cure_for_lack_of_memory() const {
    const std::optional<OwnRoom> room = helper_->is_cramped ? read_own_room() : std::nullopt;
    return room ? room->shortage() : "raise --memory-limit";
}

void CensusClient::await_answer(const LookOptions& options, Instant deadline) {
    const int walker = helper_->walker.get();
    Watchdog watchdog(helper_->opener, kMaxTimeWithoutProgress);
    while (true) {
        const bool woken = wait_readable({walker, cancelled_.fd(), options.cancel_when_readable}, Watchdog::kInterval);
        if (is_readable(cancelled_.fd()) || is_readable(options.cancel_when_readable)) {
            throw LookError(Cause::Cancelled, "the census was interrupted");
        }
        if (now() > deadline) {
            throw LookError(Cause::TimedOut, fmt::format("the census of {} took more than {}", title(),
                                                         format_duration(options.time_limit)));
        }
        if (const auto room = read_own_room(); room && room->spare() < kLastSpareBytes) fail_for_lack_of_room(*room);
        if (!woken) {
            if (const auto stall = watchdog.check()) fail_for_stall(*stall);
            continue;
        }
        const std::optional<Status> status = receive<Status>(walker);
        if (!status) fail_as_opener_says();
        const std::string text = printable(status->text.substr(0, kMaxMessageBytes));
        helper_->is_idle = status->state != Status::State::Working && status->state < Status::State::OutOfMemory;
        switch (status->state) {
            case Status::State::Working:
                if (options.progress) options.progress(text, std::min(status->permille / 1000.0, 1.0));
                break;
            case Status::State::Done:
                return;
            case Status::State::Unopened:
                fail_to_open(status->error);
            case Status::State::Gone:
                throw LookError(Cause::Gone, title() + " has ended or started another program");
            case Status::State::OutOfMemory:
                throw HelperTrouble(
                    fmt::format("the census of {} ran out of memory; {}", title(), cure_for_lack_of_memory()));
            default:
                throw LookError(Cause::Failed, fmt::format("cannot read {}: {}", title(), text));
        }
    }
}

Look CensusClient::attempt(const LookOptions& options, Instant deadline) {
    const std::optional<OwnRoom> room = read_own_room();
    if (room && room->spare() < (helper_ ? kLastSpareBytes : kLeastLookBytes)) fail_for_lack_of_room(*room);
    const Bytes spare = room ? room->spare() : UINT64_MAX;
    const Bytes wanted = target_.memory_limit.value_or(0);
    const Bytes tables = std::min(wanted, spare / 2);
    const Bytes in_all = std::min(wanted + kHelperOverheadBytes, spare / 4 * 3);

    if (helper_ && !helper_->is_idle) leave_helper();  // it has failed in a look at another process
    ByteBuffer question;
    Fd exchange;
    try {
        if (!helper_) join_helper(in_all, in_all < wanted + kHelperOverheadBytes);
        const Order order{SubjectId{subject_}, target_.pid.value_or(Pid{}), helper_->subjects};
        question = wire::encode(Question{options.depth, options.peek, options.witnesses, tables, order,
                                         options.with_walk, options.allowance});
        exchange = make_exchange(question);
        if (!exchange) throw Error("{}", errno_text());
        if (target_.pid) send_packet(helper_->opener.socket(), wire::encode(order));
    } catch (const Error& error) {
        throw LookError(Cause::Failed,
                        fmt::format("no process could be started for the census: {}",
                                    has_descriptors_for_helper() ? error.what() : descriptor_shortage()));
    }
    helper_->is_idle = false;
    const Duration cpu_before = helper_->opener.cpu_time();
    if (!send_packet(helper_->walker.get(), {}, {{Slot::Exchange, exchange.get()}})) fail_as_opener_says();
    await_answer(options, deadline);
    std::optional<Look> look = wire::decode<Look>(read_exchange(exchange.get(), question.size()));
    if (!look || !is_sound(*look, options.witnesses.size())) {
        throw LookError(Cause::Failed, fmt::format("the census of {} gave an answer that makes no sense", title()));
    }
    look->cpu_ms = std::chrono::round<std::chrono::milliseconds>(helper_->opener.cpu_time() - cpu_before).count();
    look->is_first_of_helper = looks_ == 0;
    look->subject.is_core = !target_.pid;
    look->subject.pid = target_.pid.value_or(look->subject.pid);
    if (!options.peek) {
        for (census::Finding& finding : look->result.findings) finding.peeks.clear();
    }
    if (room && (tables < wanted || helper_->is_cramped) &&
        (look->result.depth < options.depth || look->result.is_of_sample))
        look->result.caveats.push_back(fmt::format("A higher --memory-limit would not help, as {}.", room->shortage()));
    if (!reads_programs_) {
        look->result.caveats.emplace_back(
            "Its program files could not be read, so variables and types may lack names.");
    }
    return std::move(*look);
}

Look CensusClient::look(const LookOptions& options) {
    if (options.witnesses.size() > kMaxWitnesses) throw Error("a look takes at most {} witnesses", kMaxWitnesses);
    const Instant start = now();
    while (!error_) {
        try {
            Look look = attempt(options, start + options.time_limit);
            look.elapsed_ms = std::chrono::duration_cast<std::chrono::milliseconds>(now() - start).count();
            looks_++;
            return look;
        } catch (const HelperTrouble& trouble) {
            // A new helper would assign different keys, so only the first look is retried.
            if (looks_ > 0 || !std::exchange(reads_programs_, false)) error_ = trouble;
        } catch (const LookError& error) {
            error_ = error;
        }
        leave_helper();
    }
    throw LookError(*error_);
}

}  // namespace heaptap::looks
