#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "callers/string_table.h"
#include "snapshot/snapshot.h"

namespace heaptap {

/// Encodes the messages of pprof's profile.proto.
class PprofBuilder {
  public:
    struct SampleType {
        std::string_view name;
        std::string_view unit;
    };

    PprofBuilder(const Snapshot& snapshot, const std::vector<SampleType>& types, std::size_t default_type);

    /// Comments past the first hundred are only counted.
    void add_comment(std::string_view text);
    /// The samples that follow get this process's labels.
    void begin_process(const Process& process);
    void add_sample(const Stack& stack, std::initializer_list<std::int64_t> values);
    std::string finish() &&;

  private:
    using Id = std::uint64_t;  // from 1
    struct Mapping {
        Id id = 0;
        std::uint64_t start = 0;
    };

    std::uint32_t string_number(std::string_view text);
    void add_value_type(std::uint32_t field, const SampleType& type);
    Id location(std::span<const FrameId> frames);
    Id add_location(const std::vector<const Frame*>& frames);
    Id function(const Frame& frame);
    const Mapping& mapping(const Frame& frame);

    const Snapshot* snapshot_;
    std::string encoded_;
    StringTable strings_;
    std::string labels_;  // encoded, as the last fields of a sample
    std::size_t comments_ = 0;

    Id locations_ = 0;
    Id no_stack_location_ = 0;
    std::vector<Id> plain_locations_;  // by frame
    std::map<Stack, Id> inlined_locations_;
    std::unordered_map<std::uint64_t, Id> functions_;      // by the numbers of name and file
    std::unordered_map<std::uint64_t, Mapping> mappings_;  // by the numbers of path and build id
};

}  // namespace heaptap
