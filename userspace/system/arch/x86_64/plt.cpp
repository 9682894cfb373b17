#include "system/arch/plt.h"

#include <dwarf.h>

#include <array>

namespace heaptap {
namespace {

// rsp + 8 + ((pc & 15) >= N) * 8.
constexpr std::array<std::uint8_t, 11> kPltExpression = {
    DW_OP_breg7, 8, DW_OP_breg16, 0, DW_OP_lit15, DW_OP_and, DW_OP_lit0, DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus};
constexpr std::size_t kPltThresholdIndex = 6;

}  // namespace

std::optional<int> match_plt_threshold(ByteSpan expression) {
    if (expression.size() != kPltExpression.size()) return std::nullopt;
    auto expected = kPltExpression;
    expected[kPltThresholdIndex] = expression[kPltThresholdIndex];
    const int threshold = expression[kPltThresholdIndex] - DW_OP_lit0;
    if (threshold < 0 || threshold > 15 || !std::equal(expected.begin(), expected.end(), expression.begin())) return {};
    return threshold;
}

}  // namespace heaptap
