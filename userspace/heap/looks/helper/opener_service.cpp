// The opener, the helper's first process. It has heaptap's privileges, only to open what the walker needs.
#include <fcntl.h>

#include "base/untrusted_path.h"
#include "heap/looks/helper/identity.h"
#include "heap/looks/helper/opened_process.h"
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

/// The process of heaptap's latest order, which the threads of the lanes read too.
class CurrentProcess {
  public:
    void set(std::shared_ptr<OpenedProcess> process) { process_ = std::move(process); }
    [[nodiscard]] std::shared_ptr<OpenedProcess> get() const { return process_; }

    bool copy(std::uint64_t address, std::span<std::byte> into, const RunVisitor& missed, LockUse& use) const {
        const std::shared_ptr<OpenedProcess> process = get();
        if (!process) return false;
        process->access().copy_pages(address, into, 0, missed);
        use = process->access().meter().take();
        return process->is_same_image();
    }

  private:
    std::atomic<std::shared_ptr<OpenedProcess>> process_;
};

class CensusOpener {
  public:
    explicit CensusOpener(Start start) : start_(std::move(start)), target_(start_.target) {}

    Ending run(Fd heaptap) {
        if (const int error = target_.pid ? 0 : open_core()) return {.error = error};
        WalkerFiles files{.heaptap = heaptap.get(), .core = core_.get()};
        CopyLanes lanes;
        std::vector<int> kept = lanes.walkers_descriptors();
        kept.insert(kept.end(), {files.heaptap, files.core});
        shrink_thread_stacks();
        SandboxedChild walker(guard_,
                              {.name = "heaptap-walker",
                               .kept = kept,
                               .limits = {start_.walker_bytes, kNoCpuLimit},
                               .work = Work::Census},
                              [&](int socket) {
                                  files.opener = socket;
                                  return serve_as_walker(files, lanes, target_);
                              });
        if (walker.error() != 0) return {.error = walker.error()};
        heaptap.reset();
        lanes.serve(std::bind_front(&CurrentProcess::copy, current_));
        return {.wait_status = walker.serve(std::bind_front(&CensusOpener::answer, this),
                                            std::bind_front(&CensusOpener::obey, this))};
    }

  private:
    int open_core() {
        const Fd handle = locate_file(AT_FDCWD, target_.core, FinalSymlink::Follow);
        if (handle) core_ = open_regular_file(handle.get());
        if (!core_) return errno;
        std::set<std::pair<std::string, std::uint64_t>> files;
        for (const std::string& path : files_listed_in_core(core_.get())) files.emplace(path, 0);
        broker_.set_mapped(std::move(files));
        return 0;
    }

    void obey(const Packet& packet) {
        const Order order = wire::decode<Order>(packet.bytes).value();
        std::erase_if(processes_, [&](const auto& item) { return std::ranges::count(order.kept, item.first) == 0; });
        std::shared_ptr<OpenedProcess>& process = processes_[order.subject];
        if (!process) process = std::make_shared<OpenedProcess>(order.pid);
        if (process != current_->get()) broker_.set_mapped({});
        current_->set(process);
    }

    std::optional<Fd> answer(const Packet& packet) {
        const std::optional<Need> need = wire::decode<Need>(packet.bytes);
        if (!need) return std::nullopt;
        const std::shared_ptr<OpenedProcess> process = current_->get();
        if (!process) return core_ && need->what >= Need::What::Program ? open_file(*need, std::nullopt) : Fd();
        if (need->what == Need::What::Access)
            return make_exchange(wire::encode(Listing<int>{process->access().error()}));
        if (need->what == Need::What::Memory) return Fd(dup(process->access().memory()));
        if (need->what == Need::What::PageMap) return Fd(dup(process->access().page_map()));
        if (!process->is_same_image()) return Fd();
        Fd file = need->what < Need::What::Program ? read_list(need->what, *process)
                                                   : open_file(*need, process->thread_with_memory());
        if (process->is_same_image()) return file;
        guard_.close(std::move(file));
        return Fd();
    }

    Fd read_list(Need::What what, const OpenedProcess& process) {
        const Pid thread = process.thread_with_memory();
        const auto access = std::make_shared<ProcAccess>(process.pid(), thread);
        const auto listed = [&]<typename Value>(Value value) {
            return make_exchange(wire::encode(Listing<Value>{std::move(value), access->meter().take()}));
        };
        if (what == Need::What::Identity) return listed(read_identity(process.pid(), thread, access));
        if (what == Need::What::Mappings) return listed(list_mappings(*access));
        if (what == Need::What::Sizes) return listed(access->sizes());
        if (what == Need::What::Threads) return listed(access->threads());
        if (what == Need::What::KernelRoots) return listed(access->kernel_roots());
        if (what == Need::What::CpuTime) return listed(access->cpu_nanoseconds());
        return what == Need::What::Holdings ? listed(access->holdings()) : Fd();
    }

    std::vector<Mapping> list_mappings(ProcAccess& access) {
        std::vector<Mapping> mappings = access.mappings();
        std::set<std::pair<std::string, std::uint64_t>> files;
        for (const Mapping& each : mappings) {
            if (each.inode != 0) files.emplace(each.path, each.inode);
        }
        broker_.set_mapped(std::move(files));
        return mappings;
    }

    /// Without `thread`, for the core.
    Fd open_file(const Need& need, std::optional<Pid> thread) {
        if (!start_.reads_programs) return {};
        const Fd root = thread ? open_root(*thread) : Fd();
        if (need.what == Need::What::DebugFile)
            return broker_.open_debug_file(need.where, need.mapping.path, root.get());
        if (!thread && need.what == Need::What::MainProgram && !target_.program.empty())
            return broker_.open_program(target_.program);
        return broker_.open_mapped(thread, need.mapping, root.get());
    }

    Start start_;
    const Target& target_;
    std::map<SubjectId, std::shared_ptr<OpenedProcess>> processes_;
    std::shared_ptr<CurrentProcess> current_ = std::make_shared<CurrentProcess>();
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
