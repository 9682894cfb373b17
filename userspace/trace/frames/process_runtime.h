#pragma once

#include "system/process/errands.h"
#include "trace/frames/code_map.h"
#include "trace/frames/image_code.h"
#include "trace/frames/python_names.h"

namespace heaptap {

/// The language runtime of one image, if it has one: finds it, waits for it to start, and has its frames named.
class ProcessRuntime {
  public:
    ProcessRuntime(FileCache& cache, NameSources& names) : cache_(cache), names_(names) {}

    void inherit(const ProcessRuntime& parent, Pid child);
    void find_in(const CodeMap& map);
    /// Returns whether `walk` or `note` have changed.
    bool tend(Pid thread, Errands& errands);
    /// Empty unless its frames can be walked.
    [[nodiscard]] std::optional<RuntimeWalk> walk() const;
    [[nodiscard]] std::optional<std::string> note() const;

    void add_code_piece(const Event& event);
    /// Puts the frames that `take_python_frames` took in their places.
    void merge(RawStack& stack, std::span<const RawFrame> python_frames, stack_end python_end) const;

  private:
    using State = RuntimeDescription::State;

    struct Found {
        runtime_kind kind;
        std::shared_ptr<LoadedFile> file;
        std::uint64_t bias;
        RuntimeDescription description{.state = State::Starting};
        std::vector<AddressRange> interpreter_frames;
    };

    void open_names(Pid thread);

    FileCache& cache_;
    NameSources& names_;
    std::optional<Found> found_;
    std::shared_ptr<PythonNames> python_;
    Instant next_try_;
    int tries_ = 0;
};

}  // namespace heaptap
