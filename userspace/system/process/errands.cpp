#include "system/process/errands.h"

#include <optional>
#include <thread>

namespace heaptap {
namespace {

class Unlocked {
  public:
    explicit Unlocked(std::mutex& mutex) : mutex_(mutex) { mutex_.unlock(); }
    Unlocked(const Unlocked&) = delete;
    Unlocked& operator=(const Unlocked&) = delete;
    ~Unlocked() { mutex_.lock(); }

  private:
    std::mutex& mutex_;
};

}  // namespace

bool Errands::run(Pid pid, std::function<void()> job) {
    const Unlocked released(held_);
    std::unique_lock lock(board_->mutex);
    if (board_->cancelled || board_->unfinished.contains(pid) || board_->unfinished.size() >= kMaxStalled) return false;

    const auto succeeded = std::make_shared<std::optional<bool>>();
    std::thread([board = board_, pid, succeeded, job = std::move(job)] {
        bool threw = false;
        try {
            job();
        } catch (const std::exception&) {
            threw = true;
        }
        const std::scoped_lock finishing(board->mutex);
        *succeeded = !threw;
        board->unfinished.erase(board->unfinished.find(pid));
        board->changed.notify_all();
    }).detach();
    board_->unfinished.insert(pid);
    board_->changed.wait_for(lock, limit_, [&] { return succeeded->has_value() || board_->cancelled; });
    return succeeded->value_or(false);
}

void Errands::run_unlocked(const std::function<void()>& job) {
    const Unlocked released(held_);
    job();
}

void Errands::cancel() {
    const std::scoped_lock lock(board_->mutex);
    board_->cancelled = true;
    board_->changed.notify_all();
}

}  // namespace heaptap
