#include "trace/frames/name_worker.h"

#include "trace/frames/name_table.h"

namespace heaptap {

bool NameQueue::push(std::weak_ptr<NameTable> table) {
    const std::scoped_lock lock(mutex_);
    if (closed_) return false;
    tables_.push_back(std::move(table));
    changed_.notify_one();
    return true;
}

std::shared_ptr<NameTable> NameQueue::pop() {
    std::unique_lock lock(mutex_);
    std::shared_ptr<NameTable> table;
    while (!table) {
        changed_.wait(lock, [this] { return closed_ || !tables_.empty(); });
        if (tables_.empty()) break;
        table = tables_.front().lock();
        tables_.pop_front();
    }
    return table;
}

void NameQueue::close() {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    changed_.notify_one();
}

NameWorker::NameWorker(SandboxLimits limits)
    : inspector_(limits), thread_([this] {
          while (const std::shared_ptr<NameTable> table = queue_->pop()) table->fill(inspector_);
      }) {}

NameWorker::~NameWorker() {
    inspector_.cancel();
    queue_->close();
}

}  // namespace heaptap
