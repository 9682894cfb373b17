// The opener's own process.
#include <fcntl.h>

#include "base/untrusted_path.h"
#include "system/helper/file_broker.h"
#include "system/helper/sandbox.h"
#include "system/process/proc_files.h"
#include "trace/files/file_inspector.h"
#include "trace/files/helper/file_lookup.h"
#include "trace/files/helper/parser.h"

namespace heaptap {
namespace {

/// Serves one request.
class RequestHandler {
  public:
    RequestHandler(Request request, Descriptors given)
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
        return send_packet(kHelperSocket, wire::encode(reply_), attachments);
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

    /// The open blocks while the process is in an exec. If it fails, every read of the memory fails.
    void open_memory(Descriptors& files) {
        for (const auto& [slot, name] : {std::pair(Slot::Memory, "mem"), std::pair(Slot::PageMap, "pagemap")}) {
            const std::string path = proc_path(request_.pid, name);
            files[slot] = guard_.touch(StallGuard::process(request_.pid),
                                       [&] { return Fd(open(path.c_str(), O_RDONLY | O_CLOEXEC)); });
        }
    }

    // A process for each question costs half a millisecond. Its exit frees all its memory, and a parser compromised by
    // one file cannot answer for any other.
    void parse() {
        Descriptors files;
        if (request_.pid != Pid{}) open_memory(files);
        const int exchange = given_[Slot::Exchange].get();
        std::optional<SandboxedChild> parser;
        if (open_given_files(files)) {
            SandboxedChild::Terms terms{.name = "heaptap-parser", .kept = {exchange}, .limits = request_.limits};
            for (std::size_t slot = 0; slot < kSlots; slot++)
                terms.kept.push_back(files[static_cast<Slot>(slot)].get());
            parser.emplace(guard_, std::move(terms),
                           [&](int socket) { return answer_question(exchange, std::move(files), socket); });
        }
        reply_.error = parser ? parser->error() : errno;
        for (const Slot slot : kFileSlots) guard_.close(std::move(files[slot]));
        if (parser && reply_.error == 0)
            reply_.wait_status = parser->serve([this](Packet& packet) { return answer_parser(packet); });
    }

    std::optional<Fd> answer_parser(Packet& packet) {
        const auto request = wire::decode<FileRequest>(packet.bytes);
        if (!request) return std::nullopt;
        for (const Slot slot : kFileSlots) {
            Fd& chosen = packet.descriptors[slot];
            if (chosen) found_[slot] = locate_file(AT_FDCWD, descriptor_path(chosen.get()), FinalSymlink::Follow);
            guard_.close(std::move(chosen));
        }
        return request->where ? open_for_parser(*request->where, request->path) : Fd();
    }

    Fd open_for_parser(SearchRoot where, const std::string& path) {
        // Most questions need no further file, so the broker is set up on first use.
        if (!broker_) {
            broker_.emplace(guard_, request_.folders).add_build_id(request_.build_id);
            Descriptors files;
            open_given_files(files);
            for (const Slot slot : kFileSlots) {
                if (files[slot]) broker_->add_program(files[slot].get());
                guard_.close(std::move(files[slot]));
            }
        }
        return broker_->open_debug_file(where, path, given_[Slot::Root].get());
    }

    Request request_;
    Descriptors given_;
    StallGuard guard_;
    std::optional<FileBroker> broker_;
    Reply reply_;
    Descriptors found_;
};

}  // namespace

int serve_as_inspector() {
    begin_as_helper(kInspectorName);
    while (std::optional<Packet> packet = receive_packet(kHelperSocket)) {
        std::optional<Request> request = wire::decode<Request>(packet->bytes);
        if (!request || !RequestHandler(std::move(*request), std::move(packet->descriptors)).run()) break;
    }
    return 0;
}

}  // namespace heaptap
