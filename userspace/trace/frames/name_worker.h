#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>

#include "trace/files/file_inspector.h"

namespace heaptap {

class NameTable;

/// The tables that have names to look up, each at most once. Thread-safe.
class NameQueue {
  public:
    /// Returns false once the queue is closed.
    bool push(std::weak_ptr<NameTable> table);
    /// Waits for a table. Null once the queue is closed and empty.
    std::shared_ptr<NameTable> pop();
    void close();

  private:
    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<std::weak_ptr<NameTable>> tables_;
    bool closed_ = false;
};

/// The thread that looks up names. It has its own inspector, so that the probes of a new process never wait while
/// another process's DWARF is being read.
class NameWorker {
  public:
    explicit NameWorker(SandboxLimits limits = FileInspector::kNameLimits);
    NameWorker(const NameWorker&) = delete;
    NameWorker& operator=(const NameWorker&) = delete;
    /// Cancels the look-up in progress.
    ~NameWorker();

    /// Tables may outlive the worker.
    [[nodiscard]] const std::shared_ptr<NameQueue>& queue() const { return queue_; }

  private:
    std::shared_ptr<NameQueue> queue_ = std::make_shared<NameQueue>();
    FileInspector inspector_;
    std::jthread thread_;
};

}  // namespace heaptap
