#include "cli/late_names.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "cli/command.h"
#include "cli/debuginfod.h"
#include "trace/files/file_inspector.h"

namespace heaptap::cli {
namespace {

/// Names one frame in place, and returns the new frames that are inlined into it.
Stack name_frame(std::vector<Frame>& frames, std::size_t index, const SourceLocation& location) {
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

/// Names the frames of one file. Returns the failure, if the file could not be read in full.
std::optional<Failure> name_frames(std::vector<Frame>& frames, std::vector<std::size_t> indexes,
                                   FileInspector& inspector, const NamingFiles& files,
                                   std::vector<Stack>& inlined_into) {
    std::ranges::sort(indexes, {}, [&](std::size_t index) { return frames[index].offset; });
    std::vector<std::uint64_t> addresses;
    addresses.reserve(indexes.size());
    for (const std::size_t index : indexes) addresses.push_back(frames[index].offset.value_or(0));
    std::optional<Failure> failure;
    for (std::size_t done = 0; done < indexes.size();) {
        const FileInspector::Names names = inspector.name(files, std::span(addresses).subspan(done), !failure);
        if (names.failure) failure = names.failure;
        if (names.locations.empty()) break;
        for (const SourceLocation& location : names.locations) {
            const std::size_t index = indexes[done++];
            inlined_into[index] = name_frame(frames, index, location);
        }
    }
    return failure;
}

void expand_stack(Stack& stack, const std::vector<Stack>& inlined_into, const std::vector<Frame>& frames) {
    Stack expanded;
    for (const FrameId frame : stack) {
        const bool already_expanded = !expanded.empty() && frames[raw(expanded.back())].inlined;
        const Stack& inlined = inlined_into[raw(frame)];
        if (!already_expanded) expanded.insert(expanded.end(), inlined.begin(), inlined.end());
        expanded.push_back(frame);
    }
    stack = std::move(expanded);
}

/// Also fetches the dwz companion, which Debian's and Fedora's debug files have.
FileInspector::Found fetch_debug_files(Debuginfod& servers, const std::string& build_id, const std::string& module) {
    const auto folder = servers.fetch(build_id, module);
    if (!folder) return {};
    FileInspector::Found found = FileInspector(FileInspector::kNameLimits, {*folder}).find_by_build_id(build_id);
    const auto companion =
        found.missing_build_id.empty() ? std::nullopt : servers.fetch(found.missing_build_id, module);
    if (!companion) return found;
    return FileInspector(FileInspector::kNameLimits, {*folder, *companion}).find_by_build_id(build_id);
}

}  // namespace

void give_late_names(Snapshot& snapshot, const std::vector<std::string>& directories, bool fetches) {
    std::vector<Frame>& frames = snapshot.frames;
    std::map<std::string, std::vector<std::size_t>> by_build_id;
    for (std::size_t index = 0; index < frames.size(); index++) {
        const Frame& frame = frames[index];
        if (frame.build_id && frame.offset && !frame.file && !frame.inlined)
            by_build_id[*frame.build_id].push_back(index);
    }

    std::optional<Debuginfod> servers;
    if (fetches) servers.emplace();
    std::vector<Stack> inlined_into(frames.size());
    FileInspector inspector(FileInspector::kNameLimits, directories);
    for (const auto& [build_id, indexes] : by_build_id) {
        const std::string module = frames[indexes.front()].module.value_or("a module");
        FileInspector::Found found = inspector.find_by_build_id(build_id);
        if (!found.files.file && servers) found = fetch_debug_files(*servers, build_id, printable(module));
        auto& [files, failure, missing_build_id] = found;
        if (files.file) failure = name_frames(frames, indexes, inspector, files, inlined_into);
        if (failure) {
            mention(printable(fmt::format("the debug file of {} was not read in full: {}", module, failure->reason)));
        } else if (!files.file &&
                   std::ranges::any_of(indexes, [&frames](std::size_t index) { return !frames[index].function; })) {
            mention(printable(fmt::format("no debug file for {} (build id {})", module, build_id)));
        }
    }
    for (Process& process : snapshot.processes) {
        for_each_stack(process, [&](Stack& stack) { expand_stack(stack, inlined_into, frames); });
    }
}

}  // namespace heaptap::cli
