// Groups blocks by heap and type, or by heap and size class.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "heap/census/pass.h"

namespace heaptap::census {

enum class GroupId : std::uint16_t {};

constexpr std::uint64_t kMaxExactBytes = 1024;
/// The largest size in the class of `bytes`. Classes are 4 bytes apart up to kMaxExactBytes, then four to a doubling.
std::uint64_t size_class_of(std::uint64_t bytes);

struct GroupFacts {
    Key key{};
    /// Equals `key`, except that all large untyped blocks share one, so that a table keeps its path when it doubles.
    Key path_key{};
    std::uint32_t heap = 0;
    BlockName name;
    std::uint64_t block_bytes = 0;
};

class GroupTable {
  public:
    static constexpr std::size_t kMaxTypes = 32'768;  // further types are grouped by size

    /// Call once for each heap, in order.
    void add_heap(std::string_view name);
    GroupId of_size(std::uint32_t heap, std::uint64_t stride);
    std::optional<GroupId> of_type(std::uint32_t heap, const std::string& type);

    [[nodiscard]] std::size_t size() const { return groups_.size(); }
    const GroupFacts& operator[](GroupId id) const { return groups_[raw(id)]; }
    [[nodiscard]] Key heap_key(std::uint32_t heap) const { return heap_keys_[heap]; }

  private:
    GroupId add(GroupFacts facts);

    std::vector<Key> heap_keys_;
    std::vector<GroupFacts> groups_;
    std::map<Key, GroupId> ids_;
};

}  // namespace heaptap::census
