#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include <unordered_map>
#include <vector>

#include "base/fd.h"
#include "base/ids.h"
#include "process/mappings.h"

namespace heaptap {

/// The memory of a process, or a stand-in for it.
class MemoryReader {
  public:
    enum class Result : std::uint8_t {
        Read,
        Unmapped,
        NotResident,  // swapped out, or part of a file that is not in memory
        ProcessGone,  // or it has called exec, or may not be read
    };

    MemoryReader() = default;
    MemoryReader(const MemoryReader&) = delete;
    MemoryReader& operator=(const MemoryReader&) = delete;
    virtual ~MemoryReader() = default;

    /// All of `into`, or the reason why not.
    virtual Result read(std::uint64_t address, std::span<std::byte> into) = 0;
    virtual const std::vector<Mapping>& mappings() = 0;

    template <typename Value>
    std::optional<Value> value_at(std::uint64_t address) {
        Value value{};
        const Result result = read(address, std::as_writable_bytes(std::span(&value, 1)));
        return result == Result::Read ? std::optional(value) : std::nullopt;
    }
};

/// Reads a running process and leaves no trace in it: no page is swapped in, made resident or un-shared. It remembers
/// which pages are resident and what is mapped, so make a new one for each round of reads.
class ProcessMemory final : public MemoryReader {
  public:
    explicit ProcessMemory(Pid thread);

    Result read(std::uint64_t address, std::span<std::byte> into) override;
    const std::vector<Mapping>& mappings() override;

  private:
    enum class Page : std::uint8_t { Resident, Untouched, Elsewhere, Unmapped, Gone };

    Page look_up(std::uint64_t number);
    Page page(std::uint64_t number);

    Pid thread_;
    Fd memory_;
    Fd page_map_;
    std::unordered_map<std::uint64_t, Page> pages_;
    std::optional<std::vector<Mapping>> mappings_;
};

}  // namespace heaptap
