#include "callers/kernel_frames.h"

#include <algorithm>

#include "callers/frame_names.h"

namespace heaptap {
namespace {

bool in_kernel(const Frame& frame) { return frame.module == "[kernel]"; }

}  // namespace

bool is_kernel_frame_with(const Frame& frame, NameParts parts) {
    return in_kernel(frame) && frame.function && std::ranges::any_of(parts, [&](std::string_view part) {
               return frame.function->find(part) != std::string::npos;
           });
}

std::vector<std::string> kernel_callers(const Snapshot& snapshot, const Stack& stack, std::size_t limit) {
    std::vector<std::string> names;
    for (const FrameId id : stack) {
        const Frame& frame = snapshot.frame(id);
        if (is_kernel_frame_with(frame, {"bpf_", "traceiter", "alloc_pages", "frozen_pages", "folio_alloc", "slab",
                                         "kmalloc", "kmem_cache_alloc", "sheaf"})) {
            names.clear();  // its callees are part of the allocator too
        } else if (in_kernel(frame) && frame.function &&
                   !is_kernel_frame_with(frame, {"do_syscall", "entry_SYSCALL", "asm_exc"})) {
            names.emplace_back(function_name(frame));
        }
    }
    names.resize(std::min(names.size(), limit));
    return names;
}

}  // namespace heaptap
