#include "frames/frame_namer.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "symbols/address_names.h"

namespace heaptap {

Stack FrameNamer::number(const RawStack& stack, const NameSources& sources) {
    Stack numbers;
    numbers.reserve(stack.frames.size());
    for (const RawFrame frame : stack.frames) {
        const auto next = static_cast<FrameId>(pending_.size());
        const bool generated = !in_module(frame) && !in_kernel(frame);
        numbers.push_back(generated ? jit_numbers_.try_emplace({sources.jit.get(), frame}, next).first->second
                                    : shared_numbers_.try_emplace(frame, next).first->second);
        if (numbers.back() != next) continue;
        const auto module = in_module(frame) ? sources.modules.find(module_of(frame)) : sources.modules.end();
        pending_.push_back({.frame = frame,
                            .module = module == sources.modules.end() ? nullptr : module->second,
                            .jit = generated ? sources.jit : nullptr});
    }
    return numbers;
}

// Returns the frames that each pending one has become.
std::vector<Stack> FrameNamer::make_frames(std::vector<Frame>& frames, const NamingOptions& options) const {
    // In order of module and offset, which keeps the debug data that is being read warm.
    std::vector<std::size_t> order(pending_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](std::size_t index) { return pending_[index].frame; });

    std::vector<std::uint64_t> kernel_addresses;
    std::set<JitNames*> perf_maps;
    for (const std::size_t index : order) {
        if (in_kernel(pending_[index].frame)) kernel_addresses.push_back(pending_[index].frame);
        if (pending_[index].jit) perf_maps.insert(pending_[index].jit.get());
    }
    for (JitNames* names : perf_maps) names->refresh();
    const AddressNames kernel_names =
        kernel_addresses.empty() ? AddressNames() : name_kernel_addresses(kernel_addresses);

    std::vector<Stack> results(pending_.size());
    std::size_t done = 0;
    std::size_t kernel_frames_done = 0;
    for (const std::size_t index : order) {
        const Pending& each = pending_[index];
        std::vector<Frame> found(1);
        if (each.module) {
            if (options.progress) options.progress(each.module->path(), done, pending_.size());
            found = each.module->frames_at(static_cast<std::uint32_t>(each.frame));
        } else if (each.jit) {
            found[0] = {.function = each.jit->name(each.frame & ~FRAME_JIT), .module = "[jit]"};
        } else if (in_kernel(each.frame)) {
            found[0] = {.function = kernel_names[kernel_frames_done++], .module = "[kernel]"};
        }
        for (Frame& frame : found) {
            // Neighbours without an offset are often alike.
            if (frame.offset || frames.empty() || frames.back() != frame) frames.push_back(std::move(frame));
            results[index].push_back(static_cast<FrameId>(frames.size() - 1));
        }
        done++;
    }
    return results;
}

void FrameNamer::name(Snapshot& snapshot, const NamingOptions& options) const {
    const std::vector<Stack> named = make_frames(snapshot.frames, options);
    Stack expanded;
    const auto expand = [&](auto& sites) {
        for (auto& site : sites) {
            expanded.clear();
            for (const FrameId number : site.stack) {
                expanded.insert(expanded.end(), named[raw(number)].begin(), named[raw(number)].end());
            }
            site.stack = expanded;
        }
    };
    for (Process& process : snapshot.processes) {
        if (process.heap) expand(process.heap->sites);
        if (process.pages) expand(process.pages->sites);
    }
}

}  // namespace heaptap
