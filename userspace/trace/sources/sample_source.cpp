#include "trace/sources/sample_source.h"

#include "trace/sources/heap/heap_source.h"
#include "trace/sources/kernel/kernel_source.h"
#include "trace/sources/pages/page_source.h"

namespace heaptap {

void charge_reading(const SourceContext& context, const TracedImage& subject, Duration cost) {
    std::atomic_ref(context.kernel.slots()[subject.slot].meters[METER_HEAP].cost_ns) += cost.count();
}

std::vector<std::unique_ptr<SampleSource>> make_sources(SourceContext& context, TracedImage& subject) {
    std::vector<std::unique_ptr<SampleSource>> sources;
    if (context.options.heap) sources.push_back(std::make_unique<HeapSource>(context, subject));
    if (context.options.may_follow_pages()) sources.push_back(std::make_unique<PageSource>(context, subject));
    if (context.options.may_follow_kernel()) sources.push_back(std::make_unique<KernelSource>(context, subject));
    return sources;
}

}  // namespace heaptap
