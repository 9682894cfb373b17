#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "base/ids.h"

namespace heaptap {

/// Reads another process's memory without stopping it. False unless all of it could be read.
bool read_memory(Pid thread, std::uint64_t address, std::span<std::byte> into);

template <typename Value>
std::optional<Value> read_value(Pid thread, std::uint64_t address) {
    Value value{};
    return read_memory(thread, address, std::as_writable_bytes(std::span(&value, 1))) ? std::optional(value)
                                                                                      : std::nullopt;
}

}  // namespace heaptap
