// Runs the programs of tests/programs/cases under each allocator.
#pragma once

#include <gtest/gtest.h>

#include <ostream>
#include <string>

#include "support/tracing/queries.h"
#include "support/tracing/trace.h"

namespace heaptap::test {

constexpr Bytes kMiB = 1 << 20;

/// An allocator, and the way that a program comes by it.
struct Allocator {
    const char* label;
    std::string_view name;  // as heaptap reports it
    const char* preload = "";
    const char* variant = "";  // the end of the program's name

    /// Debian's musl has no unwind data, so a stack may end at its first frame in libc.
    [[nodiscard]] bool unwinds_through_libc() const { return name != "musl"; }
};

inline std::ostream& operator<<(std::ostream& out, const Allocator& allocator) { return out << allocator.label; }

constexpr Allocator kGlibc{.label = "glibc", .name = "glibc"};
constexpr Allocator kJemalloc{.label = "jemalloc", .name = "jemalloc", .preload = "libjemalloc.so.2"};
constexpr Allocator kTcmalloc{.label = "tcmalloc", .name = "tcmalloc", .preload = "libtcmalloc_minimal.so.4"};
constexpr Allocator kMimalloc{.label = "mimalloc", .name = "mimalloc", .preload = "libmimalloc.so.2"};
constexpr Allocator kMusl{.label = "musl", .name = "musl", .variant = "_musl"};
constexpr Allocator kStaticGlibc{.label = "static_glibc", .name = "glibc", .variant = "_static"};
constexpr Allocator kStaticJemalloc{.label = "static_jemalloc", .name = "jemalloc", .variant = "_jemalloc"};
constexpr Allocator kStaticMusl{.label = "static_musl", .name = "musl", .variant = "_musl_static"};

inline auto every_allocator() {
    return testing::Values(kGlibc, kJemalloc, kTcmalloc, kMimalloc, kMusl, kStaticGlibc, kStaticJemalloc, kStaticMusl);
}

using AllocatorTest = testing::TestWithParam<Allocator>;

struct Case {
    std::string name;
    Allocator allocator = kGlibc;
    Arguments arguments;
    Arguments environment;
    std::optional<Bytes> sample_bytes;
};

/// Fails the current test unless the program succeeds, and each heap has just the caveat that `sample_bytes` calls for.
Snapshot trace_case(const Case& which);

/// The figures of blocks that were all kept, or all freed.
constexpr Counts kept(std::uint64_t blocks, Bytes bytes) { return {blocks, bytes, blocks, bytes}; }
constexpr Counts freed(std::uint64_t blocks, Bytes bytes) { return {blocks, bytes, 0, 0}; }

/// Whether some stack holds the first of `functions`, and each that does holds the rest in this order.
testing::AssertionResult stacks_hold(const Snapshot& snapshot, const std::vector<std::string>& functions);
/// The same, and each such stack ends at the root.
testing::AssertionResult whole_stacks_hold(const Snapshot& snapshot, const std::vector<std::string>& functions);

}  // namespace heaptap::test
