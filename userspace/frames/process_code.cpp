#include "frames/process_code.h"

#include "process/memory.h"
#include "process/proc_files.h"

namespace heaptap {

ProcessCode::ProcessCode(FileCache& cache, Pid thread, const ProcessCode* parent, NameSources& names)
    : cache_(cache), thread_(thread), root_(open_root(thread)), names_(names) {
    names_.jit = cache.jit_names(thread);
    if (parent != nullptr) {
        map_ = parent->map_;
        map_may_be_stale_ = parent->map_may_be_stale_;
    } else {
        reread();
    }
}

void ProcessCode::add(const Mapping& mapping) {
    CodeMap::Region region{.start = mapping.start, .end = mapping.end, .file_offset = mapping.file_offset};
    if (mapping.inode != 0) {
        region.file = cache_.load(thread_, root_.get(), mapping);
        changed_ = true;
    }
    map_.add(region);
}

void ProcessCode::reread() {
    last_reread_ = now();
    const auto mappings = read_mappings(thread_);
    error_ = mappings ? 0 : errno;
    for (const Mapping& mapping : mappings.value_or(std::vector<Mapping>())) {
        if (mapping.executable) add(mapping);
    }
}

const CodeMap::Region* ProcessCode::find_region(std::uint64_t address) {
    // mremap moves code without a record. Most unknown addresses are garbage from a frame pointer, though.
    constexpr Duration kRereadInterval = std::chrono::seconds(1);
    if (map_.find(address) == nullptr && now() - last_reread_ > kRereadInterval) reread();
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
        if (std::exchange(last_sought_, key) != key) reread();
        file = file_there();
        // Unless /proc has just named it, this may be a library that held those addresses before.
        if (!file || !(file->published_as(key) || file->problem())) return false;
    }
    // The file may be known under another key, if it was touched, or under none, if it could not be opened.
    if (file) file->publish(key);
    return true;
}

bool ProcessCode::has_all_breakpoints() const {
    for (const auto& [end, region] : map_.regions()) {
        if (!region.file) continue;
        for (const ProbePlan& plan : region.file->plans()) {
            for (const Probe& probe : region.file->probes_of(plan)) {
                const std::uint64_t address = region.start + probe.file_offset - region.file_offset;
                if (address < region.start || address >= end) continue;
                if (read_value<std::uint8_t>(thread_, address).value_or(kBreakpoint) != kBreakpoint) return false;
            }
        }
    }
    return true;
}

void ProcessCode::add_stack_piece(const Event& event) {
    // Pieces come directly before their stack, so any that pile up belong to stacks that were lost.
    constexpr std::size_t kMostUnfinishedWalks = 64;
    if (pieces_.size() > kMostUnfinishedWalks) pieces_.clear();
    const auto piece = event.as<stack_piece_event>();
    pieces_[StackId{piece.stack}][piece.address] = event.tail<stack_piece_event, std::uint64_t>(STACK_PIECE_BYTES / 8);
}

RawStack ProcessCode::read_stack(const Event& event) {
    const auto walk = event.as<stack_event>();
    RawStack stack{.frames = event.tail<stack_event, RawFrame>(walk.depth), .end = static_cast<stack_end>(walk.end)};
    if (stack.end == STACK_DEFERRED) {
        const std::uint64_t address = walk.resume.pc - (walk.resume.interrupted != 0 ? 0 : 1);
        stack.end = STACK_UNKNOWN_CODE;
        if (walk.unknown_file == 0 || identify(FileKey{walk.unknown_file}, address)) {
            finish_walk(stack, walk.resume, pieces_[StackId{walk.stack}],
                        [this](std::uint64_t place) { return find_region(place); });
        }
        pieces_.erase(StackId{walk.stack});
    }
    names_.keep_for(stack, cache_);
    return stack;
}

}  // namespace heaptap
