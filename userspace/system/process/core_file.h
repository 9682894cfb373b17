#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "system/process/core_layout.h"
#include "system/process/memory.h"

namespace heaptap {

/// A core file from the kernel or gcore, which may be truncated or malicious. Thread-safe.
class CoreFile final : public MemoryReader {
  public:
    /// Gives the ELF file of a mapping, or -1. The descriptor must stay open.
    using FindProgram = std::function<int(const Mapping& mapping, bool is_main_program)>;

    /// Throws Error, naming the cause, unless `file` is a core for this architecture.
    CoreFile(Fd file, FindProgram find_program);

    [[nodiscard]] const CoreLayout& layout() const { return layout_; }
    /// The mapping's file, or -1 if it is missing or is another version than the process had.
    int program_file(const Mapping& mapping);
    /// The paths for which `program_file` has found nothing, or another version.
    std::vector<std::string> missing_programs();

    /// What is not in the core comes from `program_file`.
    Result read(std::uint64_t address, std::span<std::byte> into) override { return copy(address, into, true); }
    const std::vector<Mapping>& mappings() override { return layout_.mappings; }
    Result read_resident(std::uint64_t address, std::span<std::byte> into) override {
        return copy(address, into, false);
    }
    /// A core does not record residency, so pages that are not all zeros count as resident.
    std::vector<AddressRange> resident_ranges(AddressRange range) override;
    std::uint64_t resident_bytes(AddressRange range) override;
    std::vector<ThreadState> threads() override { return layout_.threads; }
    bool may_be_left_out(std::uint64_t address) override;
    [[nodiscard]] bool is_live() const override { return false; }

  private:
    Result copy(std::uint64_t address, std::span<std::byte> into, bool from_programs);
    void for_each_filled(AddressRange range, const std::function<void(AddressRange)>& visit);
    const std::vector<bool>& filled_pages(std::size_t segment);
    bool starts_alike(const Mapping& first, int program);

    Fd file_;
    FindProgram find_program_;
    CoreLayout layout_;
    std::mutex mutex_;
    std::map<std::size_t, std::vector<bool>> filled_;  // by segment
    std::map<std::string, int> programs_;              // by path
    std::vector<std::string> missing_programs_;
};

}  // namespace heaptap
