#include "snapshot/snapshot.h"

namespace heaptap {
namespace {

template <typename Number>
Number sum(const Heap& heap, Number Site::*field) {
    Number total = 0;
    for (const Site& site : heap.sites) total += site.*field;
    return total;
}

template <typename Number>
std::optional<Number> sum(const Heap& heap, std::optional<Number> Site::*field) {
    Number total = 0;
    for (const Site& site : heap.sites) {
        if (!(site.*field)) return std::nullopt;
        total += *(site.*field);
    }
    return total;
}

}  // namespace

void for_each_stack(Process& process, const std::function<void(Stack&)>& visit) {
    const auto visit_sites = [&](auto& part) {
        if (!part) return;
        for (auto& site : part->sites) visit(site.stack);
    };
    visit_sites(process.heap);
    visit_sites(process.pages);
    visit_sites(process.kernel);
    for (Finding& finding : process.findings) {
        if (finding.stack) visit(*finding.stack);
    }
    if (!process.readings) return;
    for (auto* parts : {&process.readings->parts, &process.readings->size_classes}) {
        for (Part& part : *parts) {
            for (SampleGroup& group : part.samples) visit(group.stack);
        }
    }
}

void show_kernel_as_pages(Snapshot& snapshot) {
    for (Process& process : snapshot.processes) process.pages = process.kernel;
}

void sum_sites(Heap& heap) {
    heap.allocations = sum(heap, &Site::allocations);
    heap.allocated_bytes = sum(heap, &Site::allocated_bytes);
    heap.live_blocks = sum(heap, &Site::live_blocks);
    heap.live_bytes = sum(heap, &Site::live_bytes);
    heap.peak_bytes = sum(heap, &Site::bytes_at_peak);
    heap.growth_bytes_per_second = sum(heap, &Site::growth_bytes_per_second);
    heap.died_young = sum(heap, &Site::died_young);
    heap.survived = sum(heap, &Site::survived);
    heap.unknown_fate_bytes = sum(heap, &Site::unknown_fate_bytes);
}

}  // namespace heaptap
