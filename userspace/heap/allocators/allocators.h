// The list of allocators, and the questions that the rest of heaptap asks about any of them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "heap/allocators/allocator.h"

namespace heaptap {

/// An index into known_allocators(). Of two allocators in one process, the higher index is more likely in use.
enum class AllocatorKind : std::uint8_t {};

/// The C libraries first, and `other` last.
const std::vector<Allocator>& known_allocators();
/// Stands for any other file that defines malloc and free, or an `operator new` of its own.
const Allocator& unknown_allocator();
/// A kind that is not in the list is the unknown allocator.
const Allocator& allocator_of(AllocatorKind kind);
AllocatorKind kind_of(const Allocator& allocator);

/// The bytes that the allocator sets aside for a request of `size` with no special alignment. Nothing if not known.
std::optional<std::uint64_t> rounded_size(AllocatorKind kind, const AllocatorBuild& build, std::uint64_t size);

/// The symbolic link, such as /etc/malloc.conf, whose target belongs in ProcessSettings. Empty if there is none.
std::string options_link(AllocatorKind kind, const AllocatorBuild& build);

/// Whether a file contains the named allocator without using it. `settings.compiled_in` must be from that file only.
bool is_idle(std::string_view name, const ProcessSettings& settings);

/// Whether the allocator walks the stack from inside malloc, for a profiler of its own. A return probe replaces a
/// return address and would end that walk, so such a process must get the probes of ReturnProbes::Forbidden.
bool walks_stacks(AllocatorKind kind, const AllocatorBuild& build, const ProcessSettings& settings);

}  // namespace heaptap
