#include "trace/frames/frame_namer.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace heaptap {
namespace {

// Frames in further files have no module.
constexpr std::size_t kMaxModulesOfTrace = 4096;
constexpr std::size_t kMaxNamingNotes = 5;
constexpr Duration kProgressInterval = std::chrono::milliseconds(100);

/// The frame's key in its name table.
std::uint64_t address_in_table(RawFrame frame) {
    if (in_module(frame)) return static_cast<std::uint32_t>(frame);
    return in_kernel(frame) ? frame : frame & ~FRAME_JIT;
}

void add_naming_notes(Process& process, const std::set<std::string>& notes) {
    const std::size_t shown = std::min(notes.size(), kMaxNamingNotes);
    std::copy_n(notes.begin(), shown, std::back_inserter(process.notes));
    if (shown < notes.size()) {
        process.notes.push_back(fmt::format("{} more notes on missing names are left out.", notes.size() - shown));
    }
}

}  // namespace

void NameSources::keep_for(const RawStack& stack, const FileCache& cache) {
    if (!kernel) kernel = cache.kernel_names();
    for (const RawFrame frame : stack.frames) {
        if (in_module(frame) && !modules.contains(module_of(frame)) && modules.size() < kMaxModulesOfTrace) {
            modules[module_of(frame)] = cache.find(module_of(frame));
        }
        if (NameTable* table = table_of(frame)) table->want(address_in_table(frame));
    }
}

NameTable* NameSources::table_of(RawFrame frame) const {
    if (in_runtime(frame)) {
        const FrameReader* reader = frame_reader_of(generated_kind_of(frame));
        return reader != nullptr && runtimes.contains(reader->kind) ? runtimes.at(reader->kind).get() : nullptr;
    }
    if (!in_module(frame)) return in_kernel(frame) ? kernel.get() : jit.get();
    const auto found = modules.find(module_of(frame));
    return found == modules.end() ? nullptr : found->second.get();
}

Stack FrameNamer::number(const RawStack& stack, const NameSources& sources) {
    Stack numbers;
    numbers.reserve(stack.frames.size());
    for (const RawFrame frame : stack.frames) {
        const auto next = static_cast<FrameId>(numbered_.size());
        const bool generated = !in_module(frame) && !in_kernel(frame);
        numbers.push_back(generated ? jit_numbers_.try_emplace({sources.jit.get(), frame}, next).first->second
                                    : shared_numbers_.try_emplace(frame, next).first->second);
        if (numbers.back() != next) continue;
        NameTable* table = sources.table_of(frame);
        const std::size_t source = source_numbers_.try_emplace(table, sources_.size()).first->second;
        if (source == sources_.size()) sources_.push_back({table == nullptr ? nullptr : table->shared_from_this()});
        sources_[source].frames.push_back(next);
        numbered_.push_back({frame, source});
    }
    return numbers;
}

std::vector<bool> FrameNamer::await_names(const NamingOptions& options) const {
    const Instant deadline = options.time_limit ? now() + *options.time_limit : Instant::max();
    std::vector<std::uint64_t> requests;
    requests.reserve(sources_.size());
    for (const Source& source : sources_) requests.push_back(source.table ? source.table->request() : 0);

    std::vector<bool> unfinished(sources_.size());
    std::size_t done = 0;
    for (std::size_t index = 0; index < sources_.size(); done += sources_[index++].frames.size()) {
        const std::shared_ptr<NameTable>& table = sources_[index].table;
        while (table && !unfinished[index] &&
               !table->await(requests[index], std::min(deadline, now() + kProgressInterval))) {
            unfinished[index] = now() >= deadline;
            if (options.progress) options.progress(table->path(), done, numbered_.size());
        }
    }
    return unfinished;
}

std::vector<Stack> FrameNamer::make_frames(std::vector<Frame>& frames) const {
    std::vector<Stack> results(numbered_.size());
    for (const Source& source : sources_) {
        std::vector<FrameId> in_order = source.frames;
        std::ranges::sort(in_order, {}, [&](FrameId number) { return numbered_[raw(number)].frame; });
        for (const FrameId number : in_order) {
            const std::uint64_t address = address_in_table(numbered_[raw(number)].frame);
            for (Frame& frame : source.table ? source.table->frames_at(address) : std::vector<Frame>(1)) {
                // Neighbouring frames without an offset are often identical, so share them.
                if (frame.offset || frames.empty() || frames.back() != frame) frames.push_back(std::move(frame));
                results[raw(number)].push_back(static_cast<FrameId>(frames.size() - 1));
            }
        }
    }
    return results;
}

Naming FrameNamer::name(Snapshot& snapshot, const NamingOptions& options) const {
    const std::vector<bool> unfinished = await_names(options);
    const std::vector<Stack> named = make_frames(snapshot.frames);
    std::vector<std::vector<std::string>> notes(sources_.size());
    for (std::size_t index = 0; index < sources_.size(); index++) {
        if (sources_[index].table) notes[index] = sources_[index].table->notes();
        if (unfinished[index]) notes[index].emplace_back(kNamesPendingNote);
    }

    Stack expanded;
    for (Process& process : snapshot.processes) {
        std::set<std::size_t> noted_sources;
        const auto expand = [&](Stack& stack) {
            expanded.clear();
            for (const FrameId number : stack) {
                expanded.insert(expanded.end(), named[raw(number)].begin(), named[raw(number)].end());
                const std::size_t source = numbered_[raw(number)].source;
                if (!notes[source].empty()) noted_sources.insert(source);
            }
            stack = expanded;
        };
        for_each_stack(process, expand);
        std::set<std::string> own_notes;
        for (const std::size_t source : noted_sources) own_notes.insert(notes[source].begin(), notes[source].end());
        add_naming_notes(process, own_notes);
    }
    return std::ranges::count(unfinished, true) == 0 ? Naming::Finished : Naming::Pending;
}

}  // namespace heaptap
