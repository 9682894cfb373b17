// The walker, the helper's second process. It reads the heap and has no privileges.
#include "heap/looks/helper/walker.h"

#include <fmt/format.h>

#include "base/units.h"
#include "heap/looks/helper/identity.h"
#include "heap/looks/helper/remote_access.h"
#include "heap/looks/helper/root_namer.h"
#include "system/process/core_file.h"

namespace heaptap::looks {
namespace {

constexpr Duration kProgressInterval = std::chrono::milliseconds(100);

class Walker {
  public:
    Walker(const WalkerFiles& files, CopyLanes& lanes, const Target& target)
        : files_(files),
          target_(target),
          opener_(files.opener, lanes),
          programs_([this](const Mapping& mapping) { return open_program(mapping); },
                    {.open =
                         [this](SearchRoot where, const std::string& path) {
                             return opener_.ask({Need::What::DebugFile, {.path = path}, where});
                         },
                     .directories = target.debug_directories}) {}

    void answer(int exchange) {
        Question question = wire::decode<Question>(read_exchange(exchange, 0)).value();
        std::erase_if(subjects_,
                      [&](const auto& item) { return std::ranges::count(question.order.kept, item.first) == 0; });
        Subject& subject = subjects_.try_emplace(question.order.subject, *this).first->second;
        next_progress_ = {};
        tell_progress("finding the heaps", 0);
        const int error = files_.core < 0 ? subject.access->open(question.allowance) : 0;
        const Status status = error != 0 ? Status{.state = Status::State::Unopened, .error = error}
                                         : answer(std::move(question), subject, exchange);
        subject.access->close();
        // Wait for room: heaptap may be stopped, with the socket full of progress messages.
        send_packet(files_.heaptap, wire::encode(status), {}, WhenFull::Wait);
    }

  private:
    /// What is kept of one process, or of the core, between looks.
    struct Subject {
        explicit Subject(Walker& walker)
            : access(std::make_shared<RemoteAccess>(walker.opener_)),
              taker([this, &walker] { return walker.open_memory(*this); }) {}

        std::shared_ptr<RemoteAccess> access;
        census::CensusTaker taker;
    };

    Status answer(Question question, Subject& subject, int exchange) {
        Status status{.state = Status::State::Done};
        try {
            const Look look = take_look(std::move(question), subject);
            if (!append_to_exchange(exchange, wire::encode(look))) throw Error("the answer is too long");
        } catch (const std::bad_alloc&) {
            status.state = Status::State::OutOfMemory;
        } catch (const std::exception& error) {
            status = {Status::State::Failed, std::string(error.what()).substr(0, 1024)};
        }
        // Data read from an exiting process is unreliable.
        if (files_.core < 0 && has_ended(*subject.access)) status.state = Status::State::Gone;
        return status;
    }

    Fd open_program(const Mapping& mapping) {
        if (core_ && core_->program_file(mapping) < 0) return {};
        const bool is_main = core_ && mapping.path == core_->layout().program;
        return opener_.ask({is_main ? Need::What::MainProgram : Need::What::Program, mapping});
    }

    std::shared_ptr<MemoryReader> open_memory(const Subject& subject) {
        opener_.lanes().forget(subject.access->meter());
        if (files_.core < 0) return std::make_shared<ProcessMemory>(subject.access);
        const auto find_program = [this](const Mapping& mapping, bool is_main) {
            return opener_.program_file(mapping, is_main ? Need::What::MainProgram : Need::What::Program);
        };
        if (!core_) core_ = std::make_shared<CoreFile>(Fd(files_.core), find_program);
        return core_;
    }

    void tell_progress(std::string_view stage, double share) {
        if (now() < next_progress_) return;
        next_progress_ = now() + kProgressInterval;
        const auto permille = static_cast<std::uint32_t>(std::clamp(share, 0.0, 1.0) * 1000);
        send_packet(files_.heaptap, wire::encode(Status{Status::State::Working, std::string(stage), permille}));
    }

    void add_core_caveats(std::vector<std::string>& caveats) {
        if (const std::uint64_t missing = core_->layout().missing_bytes) {
            caveats.push_back(
                fmt::format("The core is cut short by {}. Its figures are too low, and pointers were not followed.",
                            format_bytes(static_cast<double>(missing))));
        }
        const std::vector<std::string> missing = core_->missing_programs();
        if (std::ranges::count(missing, core_->layout().program) > 0) {
            caveats.push_back(
                fmt::format("{} is missing, or is not the program that made the core; give that with --exe.",
                            target_.program.empty() ? core_->layout().program : target_.program));
        } else if (!missing.empty()) {
            caveats.push_back(fmt::format("{}{} is missing or has changed, so names from it are missing too.",
                                          missing[0], missing.size() > 1 ? ", among others," : ""));
        }
    }

    Look take_look(Question question, Subject& subject) {
        const Instant start = now();
        const std::shared_ptr<MemoryReader> memory = open_memory(subject);
        RootNamer namer(programs_, *memory);
        Look look{.subject = core_ ? identity_of(core_->layout(), files_.core) : subject.access->subject()};
        look.subject.is_cut_short = core_ && core_->layout().missing_bytes > 0;
        // Skip the graph: blocks that only the missing part points to would seem lost.
        if (look.subject.is_cut_short) question.depth = std::min(question.depth, census::Depth::Types);
        const auto keep_walk = [&](census::Result walk) {
            look.walk = std::move(walk);
            look.walk_ms = std::chrono::duration_cast<std::chrono::milliseconds>(now() - start).count();
        };
        look.result = subject.taker.look({
            .depth = question.depth,
            .memory_limit = question.memory_limit,
            .peek = question.peek,
            .witnesses = std::move(question.witnesses),
            .variable_at = [&](std::uint64_t address) { return namer.variable_at(address); },
            .open_program = [this](const Mapping& mapping) { return open_program(mapping); },
            .walked = question.with_walk ? keep_walk : std::function<void(census::Result)>(),
            .progress = [this](std::string_view stage, double share) { tell_progress(stage, share); },
        });
        look.holdings_read = subject.access->holdings_read();
        tell_progress("reading names", 1);
        namer.name_roots(look);
        namer.name_holders(look);
        if (core_) add_core_caveats(look.result.caveats);
        opener_.lanes().forget(subject.access->meter());
        look.lock_use = subject.access->meter().take();
        return look;
    }

    WalkerFiles files_;
    const Target& target_;
    OpenerLink opener_;
    std::shared_ptr<CoreFile> core_;
    ProgramCache programs_;
    std::map<SubjectId, Subject> subjects_;
    Instant next_progress_;
};

}  // namespace

int serve_as_walker(const WalkerFiles& files, CopyLanes& lanes, const Target& target) {
    Walker walker(files, lanes, target);
    while (const std::optional<Packet> packet = receive_packet(files.heaptap)) {
        walker.answer(packet->descriptors[Slot::Exchange].get());
    }
    return kChildDone;
}

}  // namespace heaptap::looks
