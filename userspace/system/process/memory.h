#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "base/address_range.h"
#include "base/ids.h"
#include "system/process/mappings.h"
#include "system/process/page_map.h"
#include "system/process/process_access.h"

namespace heaptap {

/// Reads the memory of a process, or a substitute such as a core file. Thread-safe.
class MemoryReader {
  public:
    enum class Result : std::uint8_t {
        Read,
        Unmapped,
        NotResident,  // swapped out, part of a file that is not in memory, or left out of a core
        ProcessGone,  // or it has called exec, or may not be read
    };

    MemoryReader() = default;
    MemoryReader(const MemoryReader&) = delete;
    MemoryReader& operator=(const MemoryReader&) = delete;
    virtual ~MemoryReader() = default;

    /// Fills all of `into`, or returns why it could not. Private pages that were never touched read as zeros.
    virtual Result read(std::uint64_t address, std::span<std::byte> into) = 0;
    /// In order of address.
    virtual const std::vector<Mapping>& mappings() = 0;

    /// For bulk reads: fills all of `into`, with zeros for unreadable bytes. Returns `Read` only if every byte was
    /// read. Quickest in pieces of 64 KiB to 1 MiB.
    virtual Result read_resident(std::uint64_t address, std::span<std::byte> into);
    /// The parts of `range` that are in memory, in order.
    virtual std::vector<AddressRange> resident_ranges(AddressRange range);
    /// Cheap enough to call for every free block.
    virtual std::uint64_t resident_bytes(AddressRange range);
    /// The part of `range` that is swapped out.
    virtual std::uint64_t swapped_bytes(AddressRange /*range*/) { return 0; }
    /// Resident or swapped.
    std::uint64_t touched_bytes(AddressRange range) { return resident_bytes(range) + swapped_bytes(range); }
    /// Of one of `mappings()`. Over all of them, the resident bytes add up to RSS and the hugetlb pages.
    virtual MappingSizes sizes(const Mapping& mapping);

    virtual std::vector<ThreadState> threads() { return {}; }
    virtual KernelRoots kernel_roots() { return {}; }
    virtual std::optional<std::uint64_t> cpu_nanoseconds() { return std::nullopt; }
    /// Whether a core omits memory at this address that may have been written.
    virtual bool may_be_left_out(std::uint64_t /*address*/) { return false; }
    virtual std::vector<Holding> holdings() { return {}; }
    /// How long the process has waited for this reader so far.
    virtual Duration cost() { return {}; }
    /// False for a core, where a second look would see the same, and `resident` means present in the file.
    [[nodiscard]] virtual bool is_live() const { return true; }

    const Mapping* mapping_at(std::uint64_t address);

    template <typename Value>
    std::optional<Value> value_at(std::uint64_t address) {
        Value value{};
        const Result result = read(address, std::as_writable_bytes(std::span(&value, 1)));
        return result == Result::Read ? std::optional(value) : std::nullopt;
    }
};

/// Reads a running process without side effects: no page is swapped in, made resident or un-shared. It caches residency
/// and mappings, but no contents, so make a new one for each round of reads.
class ProcessMemory final : public MemoryReader {
  public:
    explicit ProcessMemory(Pid thread) : ProcessMemory(std::make_shared<ProcAccess>(thread, thread)) {}
    explicit ProcessMemory(std::shared_ptr<ProcessAccess> access);

    /// Pages of programs and libraries that are not in memory come from their files, if `access` has those.
    Result read(std::uint64_t address, std::span<std::byte> into) override;
    const std::vector<Mapping>& mappings() override;
    Result read_resident(std::uint64_t address, std::span<std::byte> into) override;
    std::vector<AddressRange> resident_ranges(AddressRange range) override;
    std::uint64_t resident_bytes(AddressRange range) override;
    std::uint64_t swapped_bytes(AddressRange range) override;
    MappingSizes sizes(const Mapping& mapping) override;
    std::vector<ThreadState> threads() override { return access_->threads(); }
    KernelRoots kernel_roots() override { return access_->kernel_roots(); }
    std::optional<std::uint64_t> cpu_nanoseconds() override { return access_->cpu_nanoseconds(); }
    std::vector<Holding> holdings() override { return access_->holdings(); }
    Duration cost() override { return access_->meter().peek().cost(); }

  private:
    enum class Purpose : std::uint8_t { Exact, Bulk };

    const std::vector<SizedRange>& all_sizes();
    Result read_runs(std::uint64_t address, std::span<std::byte> into, Purpose purpose);
    Result read_absent(std::uint64_t address, std::span<std::byte> into, Purpose purpose);

    std::shared_ptr<ProcessAccess> access_;
    PageMap page_map_;
    std::once_flag mappings_read_;
    std::vector<Mapping> mappings_;
    std::once_flag sizes_read_;
    std::vector<SizedRange> sizes_;
    std::mutex shared_out_mutex_;
    std::map<std::uint64_t, MappingSizes> shared_out_;  // by start address, for mappings whose bounds differ in smaps
};

}  // namespace heaptap
