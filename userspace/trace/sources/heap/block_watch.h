#pragma once

#include "trace/ledger/sample_book.h"
#include "trace/sources/sample_source.h"

namespace heaptap {

/// Keeps the samples of one image as witnesses, and checks whether each address still holds the sampled block.
class BlockWatch {
  public:
    BlockWatch(SourceContext& context, TracedImage& subject) : context_(context), subject_(subject) {}

    SampleBook& book() { return book_; }
    [[nodiscard]] const SampleBook& book() const { return book_; }
    /// Takes the window's live blocks out of the kernel's table, since their frees will not be seen.
    void close_window(Instant time);
    /// Takes the fingerprints of new samples, once their owners have had time to fill them in.
    void tend(Instant time);
    void handle_look(const SampledLook& sampled);

  private:
    void read_contents(std::vector<Witness> blocks);

    SourceContext& context_;
    TracedImage& subject_;
    SampleBook book_;
    Instant closed_;
    Instant next_reading_;
    bool rereading_due_ = false;
};

}  // namespace heaptap
