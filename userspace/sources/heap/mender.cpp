#include "sources/heap/mender.h"

#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>

#include "base/helper_process.h"
#include "base/wakeup.h"
#include "inspector/packet.h"

namespace heaptap {
namespace {

constexpr Duration kMenderRestartInterval = std::chrono::milliseconds(200);
constexpr Duration kMaxWaitForMender = std::chrono::seconds(1);

}  // namespace

Mender::Mender(const Programs& programs) : tables_(programs.mover_tables()) {
    try {
        start();
    } catch (const Error& error) {
        throw Error("cannot start {} from /proc/self/exe: {}", kMenderName, error.what());
    }
}

// One that is still at a repair is left to finish it.
Mender::~Mender() {
    if (!socket_) return;
    send(socket_.get(), "!", 1, MSG_NOSIGNAL);
    kill(raw(pid_), SIGCONT);
    pollfd hangup{.fd = socket_.get()};
    if (poll(&hangup, 1, kMaxWaitForMender / std::chrono::milliseconds(1)) > 0) waitpid(raw(pid_), nullptr, 0);
}

void Mender::start() {
    next_start_ = now() + kMenderRestartInterval;
    auto [socket, far_end] = make_socket_pair();
    if (!socket) throw Error("{}", errno_text());
    pid_ = spawn_helper(kMenderName, std::array{far_end.get(), tables_.movers, tables_.alarms, tables_.breakpoints});
    socket_ = std::move(socket);
}

std::vector<CodeMove> Mender::take_moves() {
    std::vector<CodeMove> moves;
    while (socket_) {
        CodeMove move;
        const ssize_t size = recv(socket_.get(), &move, sizeof move, MSG_DONTWAIT);
        if (size == sizeof move) {
            moves.push_back(move);
            continue;
        }
        if (size < 0 && errno != ECONNRESET) break;
        socket_.reset();
        waitpid(raw(pid_), nullptr, 0);
    }
    try {
        if (!socket_ && now() >= next_start_) start();
    } catch (const Error&) {
        // It is tried again. The table of stopped threads keeps what the next one has to do.
    }
    return moves;
}

}  // namespace heaptap
