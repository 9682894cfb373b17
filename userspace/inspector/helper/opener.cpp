// The opener's own process.
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>

#include "base/untrusted_path.h"
#include "base/wakeup.h"
#include "inspector/file_inspector.h"
#include "inspector/helper/confinement.h"
#include "inspector/helper/debug_file_gate.h"
#include "inspector/helper/locate.h"
#include "inspector/helper/parser.h"
#include "process/proc_files.h"

namespace heaptap {
namespace {

/// Serves one request.
class Errand {
  public:
    Errand(Request request, Descriptors given)
        : request_(std::move(request)), given_(std::move(given)), guard_(request_.stalled) {}

    /// Returns whether heaptap still listens.
    bool run() {
        if (request_.action == Request::Action::Parse) {
            parse();
        } else {
            found_[Slot::File] = locate_for(request_, given_, guard_, reply_);
        }
        reply_.met_stall = guard_.met_stall();
        Attachments attachments;
        for (const Slot slot : kFileSlots) attachments.emplace_back(slot, found_[slot].get());
        return send_packet(kOpenerSocket, wire::encode(reply_), attachments);
    }

  private:
    bool open_given_files(Descriptors& files) {
        return std::ranges::all_of(kFileSlots, [&](Slot slot) {
            const int handle = given_[slot].get();
            if (handle < 0) return true;
            files[slot] = guard_.touch(StallGuard::file_system_of(handle), [&] { return open_regular_file(handle); });
            return static_cast<bool>(files[slot]);
        });
    }

    /// Opening waits for an exec that is under way. A descriptor that fails to open makes every read fail.
    void open_memory(Descriptors& files) {
        for (const auto& [slot, name] : {std::pair(Slot::Memory, "mem"), std::pair(Slot::PageMap, "pagemap")}) {
            const std::string path = proc_path(request_.pid, name);
            files[slot] = guard_.touch(StallGuard::process(request_.pid),
                                       [&] { return Fd(open(path.c_str(), O_RDONLY | O_CLOEXEC)); });
        }
    }

    // A process for each question costs half a millisecond. It frees all that the question took, and a file that takes
    // over its parser cannot answer for any other.
    [[noreturn]] void become_parser(Descriptors files, int socket) const {
        const int exchange = given_[Slot::Exchange].get();
        std::vector<int> kept{exchange, socket};
        for (std::size_t slot = 0; slot < kSlots; slot++) {
            if (const Fd& file = files[static_cast<Slot>(slot)]) kept.push_back(file.get());
        }
        prctl(PR_SET_NAME, "heaptap-parser");
        _exit(confine(kept, request_.limits) ? answer_question(exchange, std::move(files), socket) : kParserUnconfined);
    }

    void parse() {
        Descriptors files;
        if (request_.pid != Pid{}) open_memory(files);
        auto [socket, far_end] = make_socket_pair();
        const pid_t parser = socket && open_given_files(files) ? fork() : -1;
        if (parser == 0) become_parser(std::move(files), far_end.get());
        if (parser < 0) reply_.error = errno;
        far_end.reset();
        guard_.set_parser(std::max(parser, 0));
        for (const Slot slot : kFileSlots) guard_.close(std::move(files[slot]));
        if (parser < 0) return;

        while (serve_parser(socket.get(), parser)) continue;
        socket.reset();
        waitpid(parser, &reply_.wait_status, 0);
        guard_.set_parser(0);
    }

    /// Returns false when the parser has no more to ask.
    bool serve_parser(int socket, pid_t parser) {
        wait_readable({socket, kOpenerSocket}, kForever);
        // heaptap says nothing while it waits, so anything readable is its end.
        if (wait_readable({kOpenerSocket}, Duration::zero())) {
            kill(parser, SIGKILL);
            return false;
        }
        std::optional<Packet> packet = receive_packet(socket);
        const auto request = packet ? wire::Decoder(packet->bytes).next<FileRequest>() : std::nullopt;
        if (!request) return false;
        for (const Slot slot : kFileSlots) {
            Fd& chosen = packet->descriptors[slot];
            if (chosen) found_[slot] = locate_file(AT_FDCWD, descriptor_path(chosen.get()), FinalSymlink::Follow);
            guard_.close(std::move(chosen));
        }
        Fd file = request->where ? open_for_parser(*request->where, request->path) : Fd();
        const bool sent = send_packet(socket, {}, {{Slot::File, file.get()}});
        guard_.close(std::move(file));
        return sent;
    }

    Fd open_for_parser(DebugSearch::Where where, const std::string& path) {
        // Most questions need no further file, so the given ones are read only now.
        if (!gate_) {
            gate_.emplace(guard_, request_.folders).add_build_id(request_.build_id);
            Descriptors files;
            open_given_files(files);
            for (const Slot slot : kFileSlots) {
                if (files[slot]) gate_->add_program(files[slot].get());
                guard_.close(std::move(files[slot]));
            }
        }
        return gate_->open(where, path, given_[Slot::Root].get());
    }

    Request request_;
    Descriptors given_;
    StallGuard guard_;
    std::optional<DebugFileGate> gate_;
    Reply reply_;
    Descriptors found_;
};

}  // namespace

int serve_as_inspector() {
    begin_as_helper(kInspectorName);
    while (std::optional<Packet> packet = receive_packet(kOpenerSocket)) {
        std::optional<Request> request = wire::Decoder(packet->bytes).next<Request>();
        if (!request || !Errand(std::move(*request), std::move(packet->descriptors)).run()) break;
    }
    return 0;
}

}  // namespace heaptap
