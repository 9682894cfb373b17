#pragma once

#include "system/process/errands.h"
#include "trace/frames/code_map.h"
#include "trace/frames/copied_names.h"
#include "trace/frames/image_code.h"

namespace heaptap {

/// The language runtimes of one image: finds them, waits for them to start, and has their frames named.
class ProcessRuntimes {
  public:
    ProcessRuntimes(FileCache& cache, NameSources& names) : cache_(cache), names_(names) {}

    void inherit(const ProcessRuntimes& parent, Pid child);
    void find_in(const CodeMap& map);
    /// Returns whether `walk` or `notes` have changed.
    bool tend(Pid thread, Errands& errands);
    /// For the runtimes whose frames can be walked.
    [[nodiscard]] std::optional<RuntimeWalk> walk() const;
    /// Why the other runtimes' frames cannot be walked.
    [[nodiscard]] std::vector<std::string> notes() const;

    void add_code_piece(const Event& event);
    /// Removes and returns the interpreter frames that the BPF programs appended to a stack.
    static std::vector<RawFrame> take_appended(RawStack& stack);
    /// Merges those frames into the native stack. `end` says why they were cut short, or is STACK_CONTINUES.
    void merge(RawStack& stack, std::span<const RawFrame> appended, stack_end end) const;

  private:
    using State = RuntimeDescription::State;

    struct Found {
        std::shared_ptr<LoadedFile> file;
        std::uint64_t bias;
        RuntimeDescription description{.state = State::Starting};
        std::vector<AddressRange> interpreter_frames;
        Instant next_try;
        int tries = 0;
    };

    bool try_to_describe(runtime_kind kind, Found& found, Pid thread, Errands& errands);
    void open_names(runtime_kind kind, const RuntimeDescription& description, Pid thread);

    FileCache& cache_;
    NameSources& names_;
    std::map<runtime_kind, Found> found_;
    // For the one runtime whose frames are appended.
    runtime_kind appending_ = RUNTIME_NONE;
    std::shared_ptr<CopiedNames> copied_;
};

}  // namespace heaptap
