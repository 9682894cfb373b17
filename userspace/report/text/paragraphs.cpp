#include "report/text/paragraphs.h"

#include <fmt/core.h>

#include <array>
#include <utility>

#include "base/ids.h"

namespace heaptap {
namespace {

constexpr std::size_t kLineWidth = 118;

}  // namespace

std::vector<std::string> wrapped(std::string_view text, std::size_t indent) {
    const std::size_t width = kLineWidth - indent;
    std::vector<std::string> lines;
    while (text.size() > width) {
        std::size_t before = text.rfind(' ', width);
        // A figure stays with its unit.
        if (before != std::string_view::npos && before > 0 &&
            std::isdigit(static_cast<unsigned char>(text[before - 1])) != 0) {
            before = text.rfind(' ', before - 1);
        }
        const std::size_t space = before == std::string_view::npos || before == 0 ? text.find(' ', width) : before;
        if (space == std::string_view::npos) break;
        lines.emplace_back(text.substr(0, space));
        text.remove_prefix(space + 1);
    }
    lines.emplace_back(text);
    return lines;
}

std::string paragraph_text(const Paragraph& paragraph) {
    constexpr std::array<std::size_t, 5> kIndents{0, 4, 4, 0, 7};
    const std::size_t indent = kIndents.at(raw(paragraph.part));
    std::string margin =
        paragraph.part == Paragraph::Part::Finding ? fmt::format("{:>3} ", paragraph.label) : paragraph.label;
    std::string text;
    for (const std::string& line : wrapped(paragraph.text, indent))
        text += fmt::format("{:<{}}{}\n", std::exchange(margin, ""), indent, line);
    return text;
}

}  // namespace heaptap
