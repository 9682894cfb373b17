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
