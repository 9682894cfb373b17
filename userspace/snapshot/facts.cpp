#include "snapshot/facts.h"

#include <fmt/core.h>

#include "base/units.h"

namespace heaptap {
namespace {

std::string label_with(const BlockName& name, std::string_view noun) {
    using By = BlockName::By;
    if (name.by == By::Type) return name.type;
    if (name.by == By::Nothing) return std::string(noun);
    if (name.by == By::SeveralSizes) return fmt::format("{} of several sizes", noun);
    if (name.by == By::BeingTheRest) return fmt::format("other {}", noun);
    if (name.above_bytes == 0) return fmt::format("{}-byte blocks", name.most_bytes);
    return fmt::format("{} of {} to {}", noun, format_bytes(static_cast<double>(name.above_bytes)),
                       format_bytes(static_cast<double>(name.most_bytes)));
}

}  // namespace

std::string BlockName::label() const { return label_with(*this, "blocks"); }

std::string BlockName::label(std::uint64_t count) const {
    return fmt::format("{}{} {}", format_count(count), by == By::Size && above_bytes == 0 ? " x" : "",
                       label_with(*this, count == 1 ? "block" : "blocks"));
}

}  // namespace heaptap
