#pragma once

#include <map>

#include "heap/allocators/allocator_entries.h"
#include "heap/allocators/call_graph.h"
#include "heap/allocators/file_contents.h"
#include "trace/probes/control_flow.h"

namespace heaptap {

/// A CallGraph that decodes functions on demand.
class DecodedCallGraph final : public CallGraph {
  public:
    /// `entries` are those of one allocator. All arguments must outlive this.
    DecodedCallGraph(const ElfFile& file, MachineCode& code, const FileContents& contents,
                     const std::vector<AllocatorEntry>& entries)
        : file_(&file), code_(&code), contents_(&contents), entries_(&entries) {}

    std::optional<std::uint64_t> entry(std::string_view name) override;
    std::vector<std::uint64_t> reachable_from(std::uint64_t function, int depth) override;
    std::vector<CallSite> calls_in(std::uint64_t function, Argument size) override;
    bool returns(std::uint64_t function) override { return outline_of(function).returns; }
    bool uses_constant(std::uint64_t function, std::uint64_t value) override {
        return outline_of(function).constants.contains(value);
    }
    std::vector<std::uint64_t> users_of(std::string_view text, std::vector<std::uint64_t> functions) override;

    /// The functions and cold parts that `function` calls or jumps into.
    const AddressSet& callees_of(std::uint64_t function) { return outline_of(function).callees; }

  private:
    struct Outline {
        AddressSet callees;
        AddressSet constants;  // includes addresses
        bool returns = false;
    };

    const Outline& outline_of(std::uint64_t function);

    const ElfFile* file_;
    MachineCode* code_;
    const FileContents* contents_;
    const std::vector<AllocatorEntry>* entries_;
    std::map<std::uint64_t, Outline> outlines_;
    std::uint64_t outlined_bytes_ = 0;
};

}  // namespace heaptap
