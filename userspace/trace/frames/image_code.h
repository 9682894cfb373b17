#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "system/process/mappings.h"
#include "trace/frames/frame_namer.h"
#include "trace/kernel/event.h"
#include "trace/probes/probe_plan.h"

namespace heaptap {

/// A file that probes can be placed in. `changed` keeps `fd` open.
struct ProbedFile {
    int fd = -1;
    std::function<bool()> changed;
};

/// Where a process has some of a file's code.
struct TextRegion {
    std::uint64_t start = 0;
    std::uint64_t end = 0;
    std::uint64_t file_offset = 0;
    std::uint64_t inode = 0;
    bool moved = false;  // what is mapped there now is a copy

    [[nodiscard]] std::optional<std::uint64_t> address_of(std::uint64_t offset) const {
        return offset - file_offset < end - start ? std::optional(start + offset - file_offset) : std::nullopt;
    }
};

struct MappedAllocator {
    ModuleId module{};
    std::string path;
    ProbedFile file;
    std::shared_ptr<const ProbePlan> plan;
    std::vector<TextRegion> text;
};

struct HiddenAllocator {
    std::string name;
    std::string path;
    std::vector<std::string> settings;  // the settings compiled into its file
};

struct RuntimeWalk {
    std::uint32_t runtimes;  // a set of RUNTIME_BIT
    runtime_layout layout;
};

/// What the files that an image has mapped mean for tracing it.
struct CodeSummary {
    std::vector<MappedAllocator> allocators;  // one that replaces libc's gets most calls, so it comes first
    std::vector<HiddenAllocator> hidden_allocators;
    std::vector<std::string> refused_files;  // whose plans were unsound
    std::vector<std::string> settings;       // for ProcessSettings::compiled_in
    const Runtime* runtime = nullptr;        // the first that has a heap of its own
    std::string why_no_allocator;
    movable_code movable{};
    std::optional<RuntimeWalk> runtime_walk;
    std::vector<std::string> runtime_notes;  // why a runtime's frames are not walked
};

/// The code that one running image has mapped, which is needed to interpret its stack events. Tests fake it.
class ImageCode {
  public:
    virtual ~ImageCode() = default;

    /// For a forked child, which starts with the same mappings.
    [[nodiscard]] virtual std::unique_ptr<ImageCode> fork(Pid child, NameSources& names) const = 0;
    virtual void set_live_thread(Pid thread) = 0;

    virtual void add(const Mapping& mapping) = 0;
    /// Call when mapping records stop. From then on, only /proc can tell what is mapped.
    virtual void distrust_map() = 0;
    /// Catches up with /proc. Empty if that cannot be read.
    virtual std::optional<CodeSizes> refresh() = 0;

    virtual void add_stack_piece(const Event& event) = 0;
    virtual void add_code_piece(const Event& /*event*/) {}
    /// Finishes the walk if it was deferred.
    virtual RawStack read_stack(const Event& event) = 0;
    /// Keeps whatever will be needed to name the frames.
    virtual void keep_names_for(const RawStack& stack) = 0;

    /// Whether the summary may have changed since the last call.
    virtual bool take_changed() = 0;
    [[nodiscard]] virtual CodeSummary summary() const = 0;
};

/// The files of all images.
class CodeLibrary {
  public:
    virtual ~CodeLibrary() = default;

    virtual std::unique_ptr<ImageCode> open(Pid thread, NameSources& names) = 0;
    /// Drops the files that no image has used for a while.
    virtual void trim(Instant time) = 0;
};

}  // namespace heaptap
