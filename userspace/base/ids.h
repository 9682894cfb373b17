#pragma once

#include <cstdint>
#include <type_traits>

namespace heaptap {

/// A process or thread id in heaptap's own pid namespace.
enum class Pid : std::int32_t {};
/// One program image: a process between two execs. Never reused while heaptap runs.
enum class ImageId : std::uint32_t {};
/// One stretch of tracing one image. Never reused while heaptap runs.
enum class TraceId : std::uint32_t {};
/// One version of one ELF file. Never reused while heaptap runs.
enum class ModuleId : std::uint32_t {};
/// The hash by which the BPF programs name a stack within a trace.
enum class StackId : std::uint64_t {};
/// The number of a distinct stack within one trace.
enum class SiteId : std::uint32_t {};
/// An index into Snapshot::frames.
enum class FrameId : std::uint32_t {};

template <typename Id>
requires std::is_enum_v<Id>
constexpr auto raw(Id id) { return static_cast<std::underlying_type_t<Id>>(id); }

}  // namespace heaptap
