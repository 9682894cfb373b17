// The helper's first process. It has heaptap's rights, and uses them only to open what the walker needs.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>

#include "base/untrusted_path.h"
#include "inspector/helper/confinement.h"
#include "inspector/helper/debug_file_gate.h"
#include "inspector/helper/locate.h"
#include "process/own_room.h"
#include "process/proc_files.h"
#include "survey/helper/mapped_files.h"
#include "survey/helper/subject.h"
#include "survey/helper/walker.h"

namespace heaptap::survey {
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
    Fd file(memfd_create("facts", MFD_CLOEXEC));
    return file && append_to_exchange(file.get(), wire::encode(value)) ? std::move(file) : Fd();
}

/// The main thread may have ended before the others, and has no memory then.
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
        Ending ending{.error = open_target()};
        if (ending.error != 0) return ending;
        auto [socket, far_end] = make_socket_pair();
        const pid_t walker = socket ? fork() : -1;
        if (walker < 0) return {.error = errno};
        if (walker == 0) become_walker(heaptap.get(), far_end.get());
        far_end.reset();
        heaptap.reset();
        guard_.set_parser(walker);
        while (serve(socket.get())) continue;
        kill(walker, SIGKILL);
        guard_.set_parser(0);
        waitpid(walker, &ending.wait_status, 0);
        return ending;
    }

  private:
    int open_target() {
        if (target_.pid) {
            process_.emplace(thread_with_memory(*target_.pid));
            return process_->error();
        }
        const Fd handle = locate_file(AT_FDCWD, target_.core, FinalSymlink::Follow);
        if (handle) core_ = open_regular_file(handle.get());
        return core_ ? 0 : errno;
    }

    [[noreturn]] void become_walker(int heaptap, int opener) const {
        WalkerFiles files{.heaptap = heaptap, .opener = opener, .core = core_.get()};
        if (process_) files = {heaptap, opener, process_->memory(), process_->page_map()};
        std::vector<int> kept{files.heaptap, files.opener, files.memory, files.page_map, files.core};
        std::erase(kept, -1);
        prctl(PR_SET_NAME, "heaptap-walker");
        shrink_thread_stacks();
        const ParserLimits limits{start_.walker_bytes, kNoCpuLimit};
        _exit(confine(kept, limits, Work::Census) ? serve_as_walker(files, target_) : kParserUnconfined);
    }

    /// Returns false when either side has ended. heaptap says nothing after Start, so anything readable is its end.
    bool serve(int walker) {
        if (!wait_readable({walker, kOpenerSocket}, kForever)) return true;
        if (wait_readable({kOpenerSocket}, Duration::zero())) return false;
        const std::optional<Packet> packet = receive_packet(walker);
        const std::optional<Need> need = packet ? decode<Need>(packet->bytes) : std::nullopt;
        if (!need) return false;
        Fd file = need->what < Need::What::Program ? read_list(need->what) : open_for_walker(*need);
        const bool sent = send_packet(walker, {}, {{Slot::File, file.get()}});
        guard_.close(std::move(file));
        return sent;
    }

    /// After an exec, or once the pid is another's, /proc tells of memory that is not the walker's to see.
    [[nodiscard]] bool is_same_image() const { return process_ && !has_ended(*process_); }

    Fd read_list(Need::What what) {
        if (!is_same_image()) return {};
        const Pid thread = thread_with_memory(*target_.pid);
        const auto access = std::make_shared<ProcAccess>(thread);
        Fd list;
        if (what == Need::What::Subject) list = to_exchange(read_subject(*target_.pid, thread, access));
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
        mapped_ = MappedFiles(mappings);
        return to_exchange(mappings);
    }

    Fd open_for_walker(const Need& need) {
        if (!start_.reads_programs || (process_ && !is_same_image())) return {};
        const Pid thread = process_ ? thread_with_memory(*target_.pid) : Pid{};
        Descriptors given;
        if (process_) given[Slot::Root] = open_root(thread);
        if (need.what == Need::What::DebugFile)
            return gate_.open(need.where, need.mapping.path, given[Slot::Root].get());
        Fd file = process_ ? open_mapped(thread, need.mapping, given) : open_program_of_core(need);
        if (file && gate_.add_program(file.get())) return file;
        guard_.close(std::move(file));
        return {};
    }

    Fd open_program_of_core(const Need& need) {
        if (need.what == Need::What::MainProgram && !target_.program.empty())
            return open_elf_at(AT_FDCWD, target_.program, guard_);
        if (!mapped_) mapped_ = MappedFiles(files_listed_in_core(core_.get()));
        return mapped_->contains(need.mapping) ? open_elf_at(AT_FDCWD, need.mapping.path, guard_) : Fd();
    }

    Fd open_mapped(Pid thread, const Mapping& mapping, const Descriptors& given) {
        if (!mapped_ || !mapped_->contains(mapping)) return {};
        Reply reply;
        const Fd handle = locate_for({.action = Request::Action::LocateMapped,
                                      .pid = thread,
                                      .start = mapping.start,
                                      .end = mapping.end,
                                      .inode = mapping.inode,
                                      .path = mapping.path},
                                     given, guard_, reply);
        if (!reply.is_elf) return {};
        return guard_.touch(StallGuard::file_system_of(handle.get()), [&] { return open_regular_file(handle.get()); });
    }

    Start start_;
    const Target& target_;
    std::optional<ProcAccess> process_;
    Fd core_;
    StallGuard guard_{std::vector<Place>()};
    std::optional<MappedFiles> mapped_;
    DebugFileGate gate_{guard_, target_.debug_directories};
};

}  // namespace

int serve_as_census_helper() {
    begin_as_helper(kHelperName);
    be_first_to_die();
    std::optional<Packet> packet = receive_packet(kOpenerSocket);
    std::optional<Start> start = packet ? decode<Start>(packet->bytes) : std::nullopt;
    if (!start) return EXIT_FAILURE;
    const Ending ending = CensusOpener(std::move(*start)).run(std::move(packet->descriptors[Slot::Exchange]));
    send_packet(kOpenerSocket, wire::encode(ending));
    return EXIT_SUCCESS;
}

}  // namespace heaptap::survey
