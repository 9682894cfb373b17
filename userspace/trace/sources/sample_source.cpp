#include "trace/sources/sample_source.h"

#include "trace/sources/heap/heap_source.h"
#include "trace/sources/kernel/kernel_source.h"
#include "trace/sources/pages/page_source.h"

namespace heaptap {

std::vector<std::unique_ptr<SampleSource>> make_sources(SourceContext& context, TracedImage& subject) {
    std::vector<std::unique_ptr<SampleSource>> sources;
    if (context.options.heap) sources.push_back(std::make_unique<HeapSource>(context, subject));
    if (context.options.may_follow_pages()) sources.push_back(std::make_unique<PageSource>(context, subject));
    if (context.options.may_follow_kernel()) sources.push_back(std::make_unique<KernelSource>(context, subject));
    return sources;
}

}  // namespace heaptap
