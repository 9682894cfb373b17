#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"
#include "base/ids.h"
#include "system/process/holdings.h"
#include "system/process/mappings.h"
#include "system/process/page_map.h"

namespace heaptap {

/// What can be learned of a thread without stopping it.
struct ThreadState {
    Pid id{};
    std::string name;                            // any bytes; empty in a core
    std::optional<std::uint64_t> stack_pointer;  // unknown while it runs, and it may have moved since
    std::optional<std::uint64_t> instruction_pointer;
    std::vector<std::uint64_t> registers;  // the arguments of the system call it waits in; in a core, all of them
    std::uint64_t robust_list = 0;  // the head of its robust mutex list, inside its thread descriptor; 0 if unknown
};

constexpr std::string_view kRingFile = "anon_inode:[io_uring]";

/// Values that the kernel holds for a process, and that may point into its heap.
struct KernelRoots {
    std::vector<std::uint64_t> words;  // the data of epoll's entries, and the buffers registered with io_uring
    std::uint64_t rings = 0;           // how many io_uring instances it has
    std::uint64_t busy_rings = 0;      // those that may have pending requests, whose pointers the kernel does not show
};

/// Everything that a ProcessMemory needs opened, so that a sandboxed process can get it from another one.
class ProcessAccess {
  public:
    ProcessAccess() = default;
    ProcessAccess(const ProcessAccess&) = delete;
    ProcessAccess& operator=(const ProcessAccess&) = delete;
    virtual ~ProcessAccess() = default;

    /// /proc/PID/mem and pagemap, or -1. Both stay with the address space that they were opened on.
    [[nodiscard]] virtual int memory() const = 0;
    [[nodiscard]] virtual int page_map() const = 0;
    // Each of these is read afresh, and is empty once the process is gone.
    virtual std::vector<Mapping> mappings() = 0;
    virtual std::vector<SizedRange> sizes() = 0;
    virtual std::vector<ThreadState> threads() = 0;
    virtual KernelRoots kernel_roots() { return {}; }
    /// CPU time of all threads, as of their last tick or context switch.
    virtual std::optional<std::uint64_t> cpu_nanoseconds() { return std::nullopt; }
    virtual std::vector<Holding> holdings() { return {}; }
    /// The mapping's ELF file, or -1. This object owns the descriptor.
    virtual int program_file(const Mapping& /*mapping*/) { return -1; }

    /// Copies the pages that are in memory, and calls `missed` for each other run. Reading may go ahead as far as
    /// `limit`.
    virtual void copy_pages(std::uint64_t address, std::span<std::byte> into, std::uint64_t limit,
                            const RunVisitor& missed);
    /// For pages that are known to be in memory. Returns Present, Absent if they have been unmapped, or Gone.
    PageState copy_present(std::uint64_t address, std::span<std::byte> into);
    LockMeter& meter() { return meter_; }

  protected:
    /// A quicker way for pages that the process shares with no other. Returns false if it has failed.
    virtual bool copy_exclusive(std::uint64_t /*address*/, std::span<std::byte> /*into*/) { return false; }

  private:
    LockMeter meter_;
};

/// Straight from /proc. It opens none of the process's own files.
class ProcAccess final : public ProcessAccess {
  public:
    // Threads and kernel-held words beyond these limits are not used as roots.
    static constexpr std::size_t kMaxThreads = 65'536;
    static constexpr std::size_t kMaxKernelWords = 1 << 20;

    /// `process` is the one that `thread` belongs to.
    ProcAccess(Pid process, Pid thread);

    /// The errno with which the memory could not be opened, or 0.
    [[nodiscard]] int error() const { return error_; }
    [[nodiscard]] int memory() const override { return memory_.get(); }
    [[nodiscard]] int page_map() const override { return page_map_.get(); }
    std::vector<Mapping> mappings() override;
    std::vector<SizedRange> sizes() override;
    std::vector<ThreadState> threads() override;
    KernelRoots kernel_roots() override;
    std::optional<std::uint64_t> cpu_nanoseconds() override;

    std::vector<Holding> holdings() override { return read_holdings(thread_, meter()); }

  private:
    bool copy_exclusive(std::uint64_t address, std::span<std::byte> into) override;

    Pid process_;
    Pid thread_;
    Fd memory_;
    Fd page_map_;
    int error_ = 0;
};

/// Fills in what the text of /proc/PID/task/TID/syscall tells.
void parse_syscall_state(std::string_view text, ThreadState& thread);
/// The `data` of each entry, from the fdinfo of an epoll descriptor.
std::vector<std::uint64_t> parse_epoll_data(std::string_view text);
/// Adds what the fdinfo of an io_uring descriptor tells.
void parse_ring(std::string_view text, KernelRoots& roots);

}  // namespace heaptap
