#include "cli/late_names.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "elf/debug_files.h"
#include "symbols/symbolizer.h"

namespace heaptap::cli {
namespace {

/// Names one frame in place, and returns the new frames that are inlined into it.
Stack name_frame(std::vector<Frame>& frames, std::size_t index, Symbolizer& symbolizer) {
    const SourceLocation location = symbolizer.locate(*frames[index].offset);
    Frame frame = frames[index];
    if (location.function_address) frame.function_offset = location.function_address;
    Stack inlined;
    for (const SourceFrame& source : location.frames) {
        frame.function = source.function;
        frame.file = source.file;
        frame.line = source.line;
        frame.inlined = &source != &location.frames.back();
        if (!frame.inlined) break;
        inlined.push_back(static_cast<FrameId>(frames.size()));
        frames.push_back(frame);
    }
    if (!frame.function) frame.function = frames[index].function;
    frames[index] = std::move(frame);
    return inlined;
}

template <typename AnySite>
void expand_stacks(std::vector<AnySite>& sites, const std::vector<Stack>& inlined_into,
                   const std::vector<Frame>& frames) {
    for (AnySite& site : sites) {
        Stack expanded;
        for (const FrameId frame : site.stack) {
            const bool already_expanded = !expanded.empty() && frames[raw(expanded.back())].inlined;
            const Stack& inlined = inlined_into[raw(frame)];
            if (!already_expanded) expanded.insert(expanded.end(), inlined.begin(), inlined.end());
            expanded.push_back(frame);
        }
        site.stack = std::move(expanded);
    }
}

}  // namespace

std::vector<std::string> give_late_names(Snapshot& snapshot, const std::vector<std::string>& directories) {
    std::vector<Frame>& frames = snapshot.frames;
    std::map<std::string, std::vector<std::size_t>> by_build_id;
    for (std::size_t index = 0; index < frames.size(); index++) {
        const Frame& frame = frames[index];
        if (frame.build_id && frame.offset && !frame.file && !frame.inlined)
            by_build_id[*frame.build_id].push_back(index);
    }

    std::vector<std::string> unnamed;
    std::vector<Stack> inlined_into(frames.size());
    for (const auto& [build_id, indexes] : by_build_id) {
        if (auto file = find_by_build_id(build_id, directories)) {
            Symbolizer symbolizer(std::move(file), {.directories = directories});
            for (const std::size_t index : indexes) inlined_into[index] = name_frame(frames, index, symbolizer);
        } else if (std::ranges::any_of(indexes, [&frames](std::size_t index) { return !frames[index].function; })) {
            const std::string module = frames[indexes.front()].module.value_or("a module");
            unnamed.push_back(printable(fmt::format("{} (build id {})", module, build_id)));
        }
    }
    for (Process& process : snapshot.processes) {
        if (process.heap) expand_stacks(process.heap->sites, inlined_into, frames);
        if (process.pages) expand_stacks(process.pages->sites, inlined_into, frames);
    }
    return unnamed;
}

}  // namespace heaptap::cli
