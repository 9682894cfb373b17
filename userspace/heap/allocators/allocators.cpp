#include "heap/allocators/allocators.h"

#include "base/ids.h"
#include "heap/allocators/glibc/glibc.h"
#include "heap/allocators/google_tcmalloc/google_tcmalloc.h"
#include "heap/allocators/gperftools/gperftools.h"
#include "heap/allocators/jemalloc/jemalloc.h"
#include "heap/allocators/mimalloc/mimalloc.h"
#include "heap/allocators/musl/musl.h"
#include "heap/allocators/onetbb/onetbb.h"
#include "heap/allocators/other/other.h"
#include "heap/allocators/partition_alloc/partition_alloc.h"
#include "heap/allocators/rpmalloc/rpmalloc.h"
#include "heap/allocators/scudo/scudo.h"
#include "heap/allocators/snmalloc/snmalloc.h"

namespace heaptap {

const std::vector<Allocator>& known_allocators() {
    static const std::vector<Allocator> allocators = {
        glibc::describe(),           musl::describe(),     jemalloc::describe(),        gperftools::describe(),
        google_tcmalloc::describe(), mimalloc::describe(), onetbb::describe(),          scudo::describe(),
        snmalloc::describe(),        rpmalloc::describe(), partition_alloc::describe(), other::describe(),
    };
    return allocators;
}

const Allocator& unknown_allocator() { return known_allocators().back(); }

const Allocator& allocator_of(AllocatorKind kind) {
    return raw(kind) < known_allocators().size() ? known_allocators()[raw(kind)] : unknown_allocator();
}

AllocatorKind kind_of(const Allocator& allocator) {
    return static_cast<AllocatorKind>(&allocator - known_allocators().data());
}

std::optional<std::uint64_t> rounded_size(AllocatorKind kind, const AllocatorBuild& build, std::uint64_t size) {
    constexpr std::uint64_t kMaxRequest = std::uint64_t{1} << 62;  // so that no rounding overflows
    const auto round = allocator_of(kind).rounded_size;
    return round != nullptr && build.quantum != 0 && size <= kMaxRequest ? round(build, size) : std::nullopt;
}

std::string options_link(AllocatorKind kind, const AllocatorBuild& build) {
    const auto link = allocator_of(kind).options_link;
    return link != nullptr ? link(build) : std::string();
}

bool is_idle(std::string_view name, const ProcessSettings& settings) {
    const auto allocator = std::ranges::find(known_allocators(), name, &Allocator::name);
    return allocator != known_allocators().end() && allocator->is_idle != nullptr && allocator->is_idle(settings);
}

bool walks_stacks(AllocatorKind kind, const AllocatorBuild& build, const ProcessSettings& settings) {
    const auto walks = allocator_of(kind).walks_stacks;
    return walks != nullptr && walks(build, settings);
}

}  // namespace heaptap
