#include "trace/sources/heap/mender.h"

#include "base/wakeup.h"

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

// A mender that is still doing a repair is left to finish it.
Mender::~Mender() {
    if (!process_) return;
    send_packet(process_->socket(), {});
    process_->hang_up();
    std::ignore = process_->await_end(kMaxWaitForMender);
}

void Mender::start() {
    next_start_ = now() + kMenderRestartInterval;
    process_.emplace(kMenderName, std::array{tables_.movers, tables_.alarms, tables_.breakpoints});
}

std::vector<CodeMove> Mender::take_moves() {
    std::vector<CodeMove> moves;
    while (process_ && wait_readable({process_->socket()}, Duration::zero())) {
        if (const auto move = receive<CodeMove>(process_->socket())) {
            moves.push_back(*move);
        } else {
            process_.reset();
        }
    }
    try {
        if (!process_ && now() >= next_start_) start();
    } catch (const Error&) {
        // A later call retries. The pending repairs stay in the table of stopped threads.
    }
    return moves;
}

}  // namespace heaptap
