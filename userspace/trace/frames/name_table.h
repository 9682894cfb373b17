#pragma once

#include <condition_variable>
#include <unordered_map>
#include <unordered_set>

#include "snapshot/snapshot.h"
#include "trace/frames/memory_pool.h"
#include "trace/frames/name_worker.h"

namespace heaptap {

/// The names of the addresses that stacks hold in one body of code: a file, a process's generated code, the kernel.
/// The NameWorker looks them up; only `await` waits. Thread-safe, and to be owned by a shared_ptr.
class NameTable : public std::enable_shared_from_this<NameTable> {
  public:
    NameTable(const NameTable&) = delete;
    NameTable& operator=(const NameTable&) = delete;
    virtual ~NameTable() = default;

    /// The module name that this table's frames carry.
    [[nodiscard]] const std::string& path() const { return path_; }

    void want(std::uint64_t address);
    /// Queues a look-up of the wanted addresses that lack a name, and returns a request number for `await`.
    std::uint64_t request();
    /// Whether that request was served by `deadline`.
    bool await(std::uint64_t request, Instant deadline) const;
    /// Queues a last look-up, after which the table releases its files.
    void close();

    /// The functions inlined at `address`, then the function that contains them, as far as known yet.
    [[nodiscard]] std::vector<Frame> frames_at(std::uint64_t address) const;
    /// One sentence for each reason why frames lack information.
    [[nodiscard]] std::vector<std::string> notes() const;

    /// For the NameWorker.
    void fill(FileInspector& inspector);

  protected:
    NameTable(std::string path, std::shared_ptr<NameQueue> queue, const MemoryPool& pool);

    struct Lookup {
        /// For a prefix of the addresses. A location without frames is looked up again at the next request.
        std::vector<SourceLocation> locations;
        std::optional<std::string> note;
        bool note_lasts = false;  // if false, the note is shown only until the next look-up
    };
    /// Called by the NameWorker, without the lock, with addresses in order.
    virtual Lookup look_up(FileInspector& inspector, std::span<const std::uint64_t> addresses) = 0;
    /// Called with the lock.
    virtual void release_files() {}
    /// What is known of a frame without any look-up.
    [[nodiscard]] virtual Frame bare_frame(std::uint64_t /*address*/) const { return {.module = path_}; }

    [[nodiscard]] std::unique_lock<std::mutex> lock() const { return std::unique_lock(mutex_); }
    // These need the lock.
    [[nodiscard]] bool closed() const { return closed_; }
    void reopen() { closed_ = false; }
    void add_note(const std::string& note);

  private:
    struct Name {
        const std::string* function;
        const std::string* file;
        std::optional<std::uint32_t> line;
    };
    struct Entry {
        std::vector<Name> names;  // empty until it is looked up
        std::optional<std::uint64_t> function_address;
    };

    std::uint64_t request_locked();
    void store(std::uint64_t address, const SourceLocation& location);
    bool take_memory(std::uint64_t bytes);

    std::string path_;
    std::shared_ptr<NameQueue> queue_;

    mutable std::mutex mutex_;
    mutable std::condition_variable served_changed_;
    MemoryPool::Share memory_;
    std::unordered_map<std::uint64_t, Entry> entries_;
    std::unordered_set<std::string> texts_;
    std::vector<std::uint64_t> unnamed_;  // excludes those that the worker has taken
    std::vector<std::string> notes_;
    std::optional<std::string> passing_note_;
    std::uint64_t requested_ = 0;
    std::uint64_t served_ = 0;
    bool queued_ = false;
    bool out_of_memory_ = false;
    bool closed_ = false;
};

}  // namespace heaptap
