#include "report/words/stripped_hints.h"

#include <fmt/core.h>

#include "base/text.h"
#include "callers/frame_names.h"
#include "callers/wrappers.h"

namespace heaptap {

std::string whereabouts_text(const Snapshot& snapshot, const Stack& stack, std::size_t caller,
                             const std::optional<std::string>& thread) {
    constexpr std::size_t kWidth = 60;
    if (caller >= stack.size() || !is_stripped(snapshot.frame(stack[caller]))) return "";
    std::string text = thread ? fmt::format(" in the thread \"{}\"", printable(*thread)) : "";
    for (const FrameId id : std::span(stack).subspan(caller)) {
        const Frame& frame = snapshot.frame(id);
        // Skip the C library's frames, since every thread starts there.
        if (function_name(frame).empty() || role_by_origin(frame) != Role::Program || frame.function == "_start")
            continue;
        text += fmt::format(" under {}", printable(abbreviate(function_name(frame), kWidth)));
        break;
    }
    return text.empty() ? "" : fmt::format("It has no name, and runs{}.", text);
}

std::string symbols_advice(const Frame& frame) {
    const std::string module = printable(base_name(frame.module.value_or("the program")));
    const char* lack = frame.function ? "source lines" : "names";
    if (!frame.build_id)
        return fmt::format("For {}, run a build of {} that has debug data and a build id.", lack, module);
    return fmt::format("For {} in {}, install its debug package, or add --debuginfod or --debug-dir DIR.", lack,
                       module);
}

}  // namespace heaptap
