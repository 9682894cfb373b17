#include "trace/frames/code_summary.h"

#include <algorithm>
#include <array>

#include "heap/runtimes/go/go.h"

namespace heaptap {
namespace {

const Runtime* runtime_in(const LoadedFile& file) {
    if (file.is_go()) return &go::kRuntime;
    const std::string_view name = file_name(file.module()->path());
    const auto is_named = [&](std::string_view stem) {
        return !stem.empty() && name.starts_with(stem) &&
               name.find_first_not_of("0123456789.", stem.size()) >= name.rfind(".so");
    };
    for (const Runtime* runtime : known_runtimes()) {
        if (std::ranges::any_of(runtime->file_stems, is_named)) return runtime;
    }
    return nullptr;
}

std::vector<TextRegion> text_of(const CodeMap& map, const std::shared_ptr<LoadedFile>& file) {
    std::vector<TextRegion> text;
    for (const auto& [end, region] : map.regions()) {
        if (region.file == file)
            text.push_back({region.start, region.end, region.file_offset, region.inode, region.moved});
    }
    return text;
}

/// Picks moved code first, then the likeliest to move: the program (lowest address) and the largest libraries.
movable_code movable_regions(const CodeMap& map) {
    std::vector<const CodeMap::Region*> regions;
    for (const auto& [end, region] : map.regions()) {
        if (region.file && region.file->module() && !region.unconfirmed) regions.push_back(&region);
    }
    const LoadedFile* program = regions.empty() ? nullptr : regions[0]->file.get();
    std::ranges::sort(regions, std::greater(), [&](const CodeMap::Region* region) {
        return std::tuple(region->moved, region->file.get() == program, region->end - region->start);
    });
    movable_code code{};
    for (std::size_t index = 0; index < std::min<std::size_t>(regions.size(), MAX_MOVABLE_REGIONS); index++) {
        const CodeMap::Region& region = *regions[index];
        code.regions[index] = {.start = region.start,
                               .end = region.end,
                               .file_offset = region.file_offset,
                               .module = {.id = raw(region.file->module()->id()),
                                          .rows = static_cast<std::uint32_t>(region.file->unwind_table().size())}};
    }
    return code;
}

std::string why_no_allocator(const std::vector<std::shared_ptr<LoadedFile>>& files, int error, bool is_go) {
    if (error == EACCES || error == EPERM)
        return "its mappings cannot be read; heaptap needs CAP_SYS_PTRACE for another user's process";
    if (error == ETIMEDOUT)
        return "its mappings cannot be read, because its memory is locked; it may be waiting for a file system";
    if (files.empty()) return "the trace ended before its probes were in place";
    for (const auto& file : files) {
        if (file->problem()) return *file->problem();
    }
    if (is_go)
        return "it is a Go program, whose runtime has no malloc to probe; `heaptap attach --pages` shows what makes "
               "its RSS grow";
    return "no allocator's entry points were found in it, as happens in a stripped static program; "
           "`heaptap attach --pages` shows what makes its RSS grow";
}

}  // namespace

CodeSummary summarise_code(const CodeMap& map, int error) {
    CodeSummary summary{.movable = movable_regions(map)};
    const auto files = map.files();
    for (const auto& file : files) {
        if (!file->module()) continue;
        const std::string& path = file->module()->path();
        if (summary.runtime == nullptr) summary.runtime = runtime_in(*file);
        const FilePlan& found = file->plan();
        summary.settings.insert(summary.settings.end(), found.settings.begin(), found.settings.end());
        if (found.was_refused) summary.refused_files.push_back(path);
        for (const std::string& name : found.hidden_allocators)
            summary.hidden_allocators.push_back({name, path, found.settings});
        for (const ProbePlan& plan : found.plans) {
            summary.allocators.push_back(
                {.module = file->module()->id(),
                 .path = path,
                 .file = {file->handle()->fd(), [handle = file->handle()] { return handle->changed(); }},
                 .plan = {file, &plan},
                 .text = text_of(map, file)});
        }
    }
    std::ranges::stable_sort(summary.allocators, std::greater(),
                             [](const MappedAllocator& each) { return each.plan->kind; });
    summary.why_no_allocator = why_no_allocator(files, error, summary.runtime == &go::kRuntime);
    return summary;
}

}  // namespace heaptap
