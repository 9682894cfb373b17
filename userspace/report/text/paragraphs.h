// Text that a terminal's report and `top` each wrap to their own width.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace heaptap {

/// All of it is safe to print.
struct Paragraph {
    enum class Part : std::uint8_t { Verdict, Finding, Detail, Table, Fact };
    Part part = Part::Fact;
    std::string label;  // the number of a finding, or a word such as `Limit`
    std::string text;
};

/// Breaks `text` at spaces into lines that fit a terminal after `indent` columns.
std::vector<std::string> wrapped(std::string_view text, std::size_t indent);

/// The lines of one paragraph, with its label in the margin.
std::string paragraph_text(const Paragraph& paragraph);

}  // namespace heaptap
