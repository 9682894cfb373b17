#include "system/arch/plt.h"

namespace heaptap {

// PLT entries never move the stack pointer, so linkers emit no CFA expression.
std::optional<int> match_plt_threshold(ByteSpan /*expression*/) { return std::nullopt; }

}  // namespace heaptap
