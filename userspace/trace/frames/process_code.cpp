#include "trace/frames/process_code.h"

#include "trace/frames/code_summary.h"

namespace heaptap {
namespace {

bool has_module(const CodeMap::Region& region) { return region.file && region.file->module(); }

/// The part of `copy` that lies where `file` has code, given that `anchor` maps another part of that file.
std::optional<CodeMap::Region> original_in(const std::shared_ptr<LoadedFile>& file, const Mapping& anchor,
                                           const Mapping& copy) {
    const std::uint64_t page_mask = getpagesize() - 1;
    for (const Segment& mapped : file->segments()) {
        if (anchor.file_offset < (mapped.file_offset & ~page_mask) ||
            anchor.file_offset >= mapped.file_offset + mapped.size)
            continue;
        const std::uint64_t bias = anchor.start - anchor.file_offset + mapped.file_offset - mapped.address;
        for (const Segment& code : file->segments()) {
            const std::uint64_t first = bias + code.address;
            const std::uint64_t start = std::max(copy.start, first & ~page_mask);
            const std::uint64_t end = std::min(copy.end, (first + code.size + page_mask) & ~page_mask);
            if (code.executable && start < end)
                return CodeMap::Region{start, end, code.file_offset + start - first, file, anchor.inode, true};
        }
    }
    return std::nullopt;
}

}  // namespace

std::unique_ptr<ImageCode> FileLibrary::open(Pid thread, NameSources& names) {
    auto code = std::make_unique<ProcessCode>(cache_, proc_, thread, names);
    code->refresh();
    return code;
}

ProcessCode::ProcessCode(FileCache& cache, Proc& proc, Pid thread, NameSources& names)
    : cache_(cache), proc_(proc), thread_(thread), root_(open_root(thread)), names_(names), runtimes_(cache, names) {
    names_.jit = cache.make_names<JitNames>(thread);
}

std::unique_ptr<ImageCode> ProcessCode::fork(Pid child, NameSources& names) const {
    auto code = std::make_unique<ProcessCode>(cache_, proc_, child, names);
    code->map_ = map_;
    code->vdso_ = vdso_;
    code->runtimes_.inherit(runtimes_, child);
    code->map_may_be_stale_ = map_may_be_stale_;
    return code;
}

std::shared_ptr<LoadedFile> ProcessCode::load(const Mapping& mapping) {
    std::shared_ptr<LoadedFile> file;
    proc_.errands().run_unlocked([&] { file = cache_.load(thread_, root_.get(), mapping); });
    return file;
}

CodeMap::Region ProcessCode::region_for(const Mapping& mapping) {
    changed_ |= mapping.inode != 0;
    return {mapping.start, mapping.end, mapping.file_offset, mapping.inode != 0 ? load(mapping) : nullptr,
            mapping.inode};
}

void ProcessCode::add(const Mapping& mapping) {
    const CodeMap::Region region = region_for(mapping);
    // A non-file mapping over a file's code is a copy, or JIT code where a library was. Only /proc can tell which.
    if (!has_module(region) && map_.any_within(region.start, region.end, has_module)) {
        refresh();
    } else {
        map_.add(region);
    }
}

std::optional<CodeMap::Region> ProcessCode::find_original(const std::vector<Mapping>& mappings, std::size_t index) {
    // The file's other segments stay where they were: beside the copy, or beyond a few more pieces of it.
    constexpr std::ptrdiff_t kMaxSteps = 4;
    constexpr std::uint64_t kMaxHole = 2 << 20;
    for (const std::ptrdiff_t direction : {-1, +1}) {
        std::size_t place = index;
        for (std::ptrdiff_t step = 0; step < kMaxSteps && place + direction < mappings.size(); step++) {
            const std::size_t lower = std::min(place, place + direction);
            if (mappings[lower + 1].start - mappings[lower].end > kMaxHole) break;
            const Mapping& neighbour = mappings[place += direction];
            if (neighbour.inode == 0 || neighbour.inode == mappings[index].inode) continue;
            const std::shared_ptr<LoadedFile> known = map_.file_with_inode(neighbour.inode);
            if (auto original = original_in(known ? known : load(neighbour), neighbour, mappings[index]))
                return original;
            break;
        }
    }
    return std::nullopt;
}

std::optional<CodeSizes> ProcessCode::read_proc(Reload reload) {
    const Instant start = now();
    const auto read = [thread = thread_] {
        auto mappings = read_mappings(thread);
        return std::pair(mappings ? 0 : errno, std::move(mappings).value_or(std::vector<Mapping>()));
    };
    std::vector<Mapping> mappings;
    std::tie(error_, mappings) = proc_.ask(thread_, read).value_or(std::pair(ETIMEDOUT, mappings));
    // Most unknown addresses are garbage, and the list may be long, so they seldom cause another reading.
    constexpr int kRestPerReading = 500;
    next_search_ = start + std::clamp<Duration>(kRestPerReading * (now() - start), std::chrono::seconds(1),
                                                std::chrono::seconds(30));
    if (mappings.empty()) return std::nullopt;
    // During an exec, before its event arrives, /proc describes the next image. A moved vDSO gives that away.
    if (const auto vdso = std::ranges::find(mappings, "[vdso]", &Mapping::path); vdso != mappings.end()) {
        if (vdso_.value_or(vdso->start) != vdso->start) return std::nullopt;
        vdso_ = vdso->start;
    }

    const std::size_t files_before = map_.files().size();
    map_.age();
    for (std::size_t index = 0; index < mappings.size(); index++) {
        const Mapping& mapping = mappings[index];
        if (!mapping.executable || (reload == Reload::NewMappings && map_.confirm(mapping))) continue;
        const CodeMap::Region region = region_for(mapping);
        map_.add(region);
        if (has_module(region) || mapping.path.starts_with("[v")) continue;
        if (const auto original = find_original(mappings, index)) {
            map_.add(*original);
            changed_ = true;
        }
    }
    changed_ |= map_.files().size() != files_before;
    return measure_code(mappings);
}

const CodeMap::Region* ProcessCode::find_region(std::uint64_t address) {
    // mremap moves code without a mapping record.
    if (map_.find(address) == nullptr && now() > next_search_) refresh();
    return map_.find(address);
}

bool ProcessCode::identify(FileKey key, std::uint64_t address) {
    const auto file_there = [&] {
        const CodeMap::Region* region = find_region(address);
        return region != nullptr ? region->file : nullptr;
    };
    std::shared_ptr<LoadedFile> file = file_there();
    if (file && file->published_as(key)) return true;
    if (map_may_be_stale_) {
        if (std::exchange(last_sought_, key) != key) read_proc(Reload::AllMappings);
        file = file_there();
        // Unless /proc has just confirmed this file, it may be an earlier library at the same addresses.
        if (!file || !(file->published_as(key) || file->problem())) return false;
    }
    // The file may have another key, if its mtime changed, or none, if it could not be opened. Do not publish a file
    // that holds a copy of moved code: its offsets differ, and it counts as generated code.
    if (file && !map_.find(address)->moved) file->publish(key);
    return true;
}

void ProcessCode::add_stack_piece(const Event& event) {
    // Pieces come directly before their stack, so any that pile up belong to stacks that were lost.
    constexpr std::size_t kMaxUnfinishedWalks = 64;
    if (pieces_.size() > kMaxUnfinishedWalks) pieces_.clear();
    const auto piece = event.as<stack_piece_event>();
    pieces_[StackId{piece.stack}][piece.address] = event.tail<stack_piece_event, std::uint64_t>(STACK_PIECE_BYTES / 8);
}

void ProcessCode::finish_deferred(RawStack& stack, const stack_event& walk) {
    const std::uint64_t address = walk.resume.pc - (walk.resume.interrupted != 0 ? 0 : 1);
    stack.end = STACK_UNKNOWN_CODE;
    if (walk.unknown_file == 0 || identify(FileKey{walk.unknown_file}, address)) {
        finish_walk(stack, walk.resume, pieces_[StackId{walk.stack}],
                    [this](std::uint64_t place) { return find_region(place); });
    }
    pieces_.erase(StackId{walk.stack});
}

RawStack ProcessCode::read_stack(const Event& event) {
    const auto walk = event.as<stack_event>();
    RawStack stack{.frames = event.tail<stack_event, RawFrame>(walk.depth),
                   .end = static_cast<stack_end>(walk.end),
                   .thread = {walk.thread_name, strnlen(walk.thread_name, sizeof walk.thread_name)}};
    const std::vector<RawFrame> appended = ProcessRuntimes::take_appended(stack);
    if (stack.end == STACK_DEFERRED) finish_deferred(stack, walk);
    runtimes_.merge(stack, appended, static_cast<stack_end>(walk.interpreter_end));
    return stack;
}

bool ProcessCode::take_changed() {
    if (changed_) runtimes_.find_in(map_);
    changed_ |= runtimes_.tend(thread_, proc_.errands());
    return std::exchange(changed_, false);
}

CodeSummary ProcessCode::summary() const {
    CodeSummary summary = summarise_code(map_, error_);
    summary.runtime_walk = runtimes_.walk();
    summary.runtime_notes = runtimes_.notes();
    return summary;
}

}  // namespace heaptap
