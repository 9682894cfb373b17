// The context shared by all stages of one pass over the process.
#pragma once

#include <cstdint>
#include <string_view>

#include "heap/census/census.h"
#include "heap/census/flat_array.h"

namespace heaptap::census {

class Software;

struct Pass {
    MemoryReader& memory;
    const Request& request;
    MemoryBudget& budget;
    const Software* software = nullptr;  // if null, runtimes and unread allocators are not identified
    bool is_of_sample = false;

    void report(std::string_view stage, std::uint64_t done, std::uint64_t total) const {
        if (!request.progress) return;
        request.progress(stage, done >= total ? 1.0 : static_cast<double>(done) / static_cast<double>(total));
    }
};

/// A key is a hash of a thing's identity, so it is stable between looks without a table.
constexpr Key key_of(Key parent, std::uint64_t part) {
    const std::uint64_t mixed = (raw(parent) + part + 1) * 0x9e3779b97f4a7c15;
    return Key{(mixed ^ mixed >> 29U) * 0xbf58476d1ce4e5b9};
}

constexpr Key key_of(Key parent, std::string_view text) {
    for (const char letter : text) parent = key_of(parent, static_cast<unsigned char>(letter));
    return key_of(parent, text.size());
}

constexpr Key key_of(MemoryKind kind, std::string_view name) { return key_of(key_of(kOtherKey, raw(kind)), name); }

}  // namespace heaptap::census
