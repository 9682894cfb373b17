#include "trace/files/opener_client.h"

#include "base/error.h"
#include "system/process/descriptors.h"

namespace heaptap {
namespace {

constexpr Duration kMaxTimeWithoutProgress = std::chrono::milliseconds(1800);
// Past this, the oldest is killed.
constexpr std::size_t kMaxAbandoned = 8;

const Failure kStalled{"its file system does not answer"};
const Failure kCancelled{"heaptap is stopping"};

}  // namespace

OpenerClient::Result OpenerClient::ask(Request request, const Attachments& attachments, Duration time_limit) {
    const std::scoped_lock lock(mutex_);
    if (wait_readable({cancelled_.fd()}, Duration::zero())) return {.failure = kCancelled};
    abandoned_.remove_if([](Abandoned& old) { return old.process->has_ended(); });
    for (const Abandoned& old : abandoned_) request.stalled.push_back(old.place);

    if (auto failure = send(request, attachments)) return {.failure = std::move(failure)};
    if (auto failure = await_reply(time_limit)) return {.failure = std::move(failure)};
    std::optional<Packet> packet = receive_packet(opener_->socket());
    const int error = errno;
    const std::optional<Reply> reply = packet ? wire::decode<Reply>(packet->bytes) : std::nullopt;
    if (!reply) {
        abandon(Place::None);
        return {.failure =
                    Failure{error == EMFILE ? descriptor_shortage() : "the process that was opening it was killed"}};
    }
    return {*reply, std::move(packet->descriptors), reply->met_stall ? std::optional(kStalled) : std::nullopt};
}

std::optional<Failure> OpenerClient::send(const Request& request, const Attachments& attachments) {
    // An opener writes only when asked, so a readable socket here means end of file.
    if (opener_ && wait_readable({opener_->socket()}, Duration::zero())) abandon(Place::None);
    try {
        if (!opener_) opener_ = std::make_unique<Opener>(kInspectorName);
    } catch (const Error& error) {
        return Failure{fmt::format("no process could be started to read it ({})", error.what())};
    }
    if (send_packet(opener_->socket(), wire::encode(request), attachments)) return std::nullopt;
    return Failure{fmt::format("it could not be handed to the process that reads it ({})", errno_text())};
}

std::optional<Failure> OpenerClient::await_reply(Duration time_limit) {
    Watchdog watchdog(*opener_, kMaxTimeWithoutProgress);
    Duration waited{};
    while (!wait_readable({opener_->socket(), cancelled_.fd()}, Watchdog::kInterval)) {
        waited += Watchdog::kInterval;
        if (!watchdog.check() && waited < time_limit) continue;

        const Place place = opener_->status().place;
        abandon(place);
        if (place != Place::None) return kStalled;
        // No file system has stalled, so blame the parser or the reads of this one file.
        return Failure{waited < time_limit ? "reading it came to a standstill"
                                           : fmt::format("reading it took more than {} s", seconds(time_limit)),
                       true};
    }
    if (wait_readable({opener_->socket()}, Duration::zero())) return std::nullopt;
    abandon(Place::None);
    return kCancelled;
}

void OpenerClient::abandon(Place place) {
    opener_->hang_up();
    abandoned_.push_back({std::move(opener_), place});
    if (abandoned_.size() > kMaxAbandoned) abandoned_.pop_front();
}

}  // namespace heaptap
