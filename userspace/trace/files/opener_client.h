#pragma once

#include <list>
#include <memory>
#include <mutex>

#include "base/wakeup.h"
#include "system/helper/opener.h"
#include "trace/files/protocol.h"

namespace heaptap {

/// Sends requests to an opener, one at a time, and replaces the opener when it stalls or dies. Thread-safe.
class OpenerClient {
  public:
    struct Result {
        Reply reply;
        Descriptors descriptors;
        std::optional<Failure> failure;
    };

    /// Gives up after `time_limit`, or after two seconds without progress.
    Result ask(Request request, const Attachments& attachments, Duration time_limit);
    /// Makes this and every later `ask` return at once.
    void cancel() const { cancelled_.ring(); }

  private:
    /// An opener that timed out. As long as it is alive, the place where it is blocked is known to be still stalled.
    struct Abandoned {
        std::unique_ptr<Opener> process;
        Place place;
    };

    std::optional<Failure> send(const Request& request, const Attachments& attachments);
    std::optional<Failure> await_reply(Duration time_limit);
    void abandon(Place place);

    std::mutex mutex_;
    std::unique_ptr<Opener> opener_;
    std::list<Abandoned> abandoned_;
    Wakeup cancelled_;
};

}  // namespace heaptap
