// The opener, the helper's first process. It has heaptap's privileges, only to open what the walker needs.
#include <fcntl.h>

#include "base/untrusted_path.h"
#include "heap/looks/helper/identity.h"
#include "heap/looks/helper/walker.h"
#include "system/cgroup/own_room.h"
#include "system/helper/file_broker.h"
#include "system/helper/sandbox.h"
#include "system/process/proc_files.h"

namespace heaptap::looks {
namespace {

constexpr std::uint64_t kNoCpuLimit = 1'000'000'000;

/// The limit on the walker's memory counts a thread's whole stack, used or not.
void shrink_thread_stacks() {
    constexpr std::size_t kThreadStackBytes = 2 << 20;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, kThreadStackBytes);
    pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
}

template <typename Value>
Fd to_exchange(const Value& value) {
    return make_exchange(wire::encode(value));
}

/// The main thread may exit before the others, and then has no address space.
Pid thread_with_memory(Pid pid) {
    const auto has_memory = [](Pid thread) { return read_status(thread).value_or(ProcessStatus()).has_memory; };
    if (has_memory(pid)) return pid;
    const std::vector<Pid> threads = list_threads(pid);
    const auto found = std::ranges::find_if(threads, has_memory);
    return found == threads.end() ? pid : *found;
}

class CensusOpener {
  public:
    explicit CensusOpener(Start start) : start_(std::move(start)), target_(start_.target) {}

    Ending run(Fd heaptap) {
        if (const int error = open_target()) return {.error = error};
        WalkerFiles files{.heaptap = heaptap.get(), .core = core_.get()};
        if (process_)
            files = {.heaptap = heaptap.get(), .memory = process_->memory(), .page_map = process_->page_map()};
        shrink_thread_stacks();
        SandboxedChild walker(guard_,
                              {.name = "heaptap-walker",
                               .kept = {files.heaptap, files.memory, files.page_map, files.core},
                               .limits = {start_.walker_bytes, kNoCpuLimit},
                               .work = Work::Census},
                              [&](int socket) {
                                  files.opener = socket;
                                  return serve_as_walker(files, target_);
                              });
        if (walker.error() != 0) return {.error = walker.error()};
        heaptap.reset();
        return {.wait_status = walker.serve([this](const Packet& packet) -> std::optional<Fd> {
            const std::optional<Need> need = wire::decode<Need>(packet.bytes);
            if (!need) return std::nullopt;
            return need->what < Need::What::Program ? read_list(need->what) : open_for_walker(*need);
        })};
    }

  private:
    int open_target() {
        if (target_.pid) {
            process_.emplace(thread_with_memory(*target_.pid));
            return process_->error();
        }
        const Fd handle = locate_file(AT_FDCWD, target_.core, FinalSymlink::Follow);
        if (handle) core_ = open_regular_file(handle.get());
        if (!core_) return errno;
        std::set<std::pair<std::string, std::uint64_t>> files;
        for (const std::string& path : files_listed_in_core(core_.get())) files.emplace(path, 0);
        broker_.set_mapped(std::move(files));
        return 0;
    }

    /// After an exec, or once the pid is reused, /proc describes memory that the walker must not see.
    [[nodiscard]] bool is_same_image() const { return process_ && !has_ended(*process_); }

    Fd read_list(Need::What what) {
        if (!is_same_image()) return {};
        const Pid thread = thread_with_memory(*target_.pid);
        const auto access = std::make_shared<ProcAccess>(thread);
        Fd list;
        if (what == Need::What::Identity) list = to_exchange(read_identity(*target_.pid, thread, access));
        if (what == Need::What::Mappings) list = list_mappings(*access);
        if (what == Need::What::Sizes) list = to_exchange(access->sizes());
        if (what == Need::What::Threads) list = to_exchange(access->threads());
        if (what == Need::What::KernelRoots) list = to_exchange(access->kernel_roots());
        if (what == Need::What::CpuTime) list = to_exchange(access->cpu_nanoseconds());
        if (what == Need::What::Holdings) list = to_exchange(read_holdings(thread));
        return is_same_image() ? std::move(list) : Fd();
    }

    Fd list_mappings(ProcAccess& access) {
        const std::vector<Mapping> mappings = access.mappings();
        std::set<std::pair<std::string, std::uint64_t>> files;
        for (const Mapping& each : mappings) {
            if (each.inode != 0) files.emplace(each.path, each.inode);
        }
        broker_.set_mapped(std::move(files));
        return to_exchange(mappings);
    }

    Fd open_for_walker(const Need& need) {
        if (!start_.reads_programs || (process_ && !is_same_image())) return {};
        const auto thread = process_ ? std::optional(thread_with_memory(*target_.pid)) : std::nullopt;
        const Fd root = thread ? open_root(*thread) : Fd();
        if (need.what == Need::What::DebugFile)
            return broker_.open_debug_file(need.where, need.mapping.path, root.get());
        if (!thread && need.what == Need::What::MainProgram && !target_.program.empty())
            return broker_.open_program(target_.program);
        return broker_.open_mapped(thread, need.mapping, root.get());
    }

    Start start_;
    const Target& target_;
    std::optional<ProcAccess> process_;
    Fd core_;
    StallGuard guard_{std::vector<Place>()};
    FileBroker broker_{guard_, target_.debug_directories};
};

}  // namespace

int serve_as_census_helper() {
    begin_as_helper(kHelperName);
    be_first_to_die();
    std::optional<Packet> packet = receive_packet(kHelperSocket);
    std::optional<Start> start = packet ? wire::decode<Start>(packet->bytes) : std::nullopt;
    if (!start) return EXIT_FAILURE;
    const Ending ending = CensusOpener(std::move(*start)).run(std::move(packet->descriptors[Slot::Exchange]));
    send_packet(kHelperSocket, wire::encode(ending));
    return EXIT_SUCCESS;
}

}  // namespace heaptap::looks
