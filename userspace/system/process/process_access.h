#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"
#include "base/ids.h"
#include "system/process/holdings.h"
#include "system/process/mappings.h"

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
};

/// Straight from /proc. It opens none of the process's own files.
class ProcAccess final : public ProcessAccess {
  public:
    // Threads and kernel-held words beyond these limits are not used as roots.
    static constexpr std::size_t kMaxThreads = 65'536;
    static constexpr std::size_t kMaxKernelWords = 1 << 20;

    explicit ProcAccess(Pid thread);

    /// The errno with which the memory could not be opened, or 0.
    [[nodiscard]] int error() const { return error_; }
    [[nodiscard]] int memory() const override { return memory_.get(); }
    [[nodiscard]] int page_map() const override { return page_map_.get(); }
    std::vector<Mapping> mappings() override;
    std::vector<SizedRange> sizes() override;
    std::vector<ThreadState> threads() override;
    KernelRoots kernel_roots() override;
    std::optional<std::uint64_t> cpu_nanoseconds() override;

  private:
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
