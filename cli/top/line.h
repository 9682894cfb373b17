// Styled text, measured in terminal cells under the locale in force.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace heaptap::top {

enum class Style : std::uint8_t {
    Plain,
    Faint,
    Strong,
    Label,
    Good,
    Warning,
    Alarm,
    Place,
    Rate,
    Title,
    Heading,
    SortedHeading,
    Selected,
};

/// All text reaches the screen through this class, which escapes control characters and any that the locale lacks.
class Line {
  public:
    struct Span {
        std::wstring text;
        Style style = Style::Plain;
    };

    Line() = default;
    explicit Line(std::string_view text, Style style = Style::Plain) { add(text, style); }

    Line& add(std::string_view text, Style style = Style::Plain);
    Line& add(const Line& more);
    /// Fills up with spaces on the right.
    Line& pad(int width, Style style = Style::Plain);
    /// Ends with an ellipsis if anything had to go.
    Line& cut(int width);
    Line& restyle(Style style, bool (*chosen)(const Span&) = nullptr);
    /// Removes and returns as much of the beginning as fits `width`.
    Line take(int width);

    [[nodiscard]] int width() const { return width_; }
    [[nodiscard]] const std::vector<Span>& spans() const { return spans_; }
    /// Without styles and trailing spaces.
    [[nodiscard]] std::string text() const;

  private:
    std::vector<Span> spans_;
    int width_ = 0;
};

using Lines = std::vector<Line>;

void append(Lines& lines, const Lines& more);
/// `left`, then `right` at the far end. `left` is cut to make room.
Line spread(Line left, const Line& right, int width);
/// Lays out `items` after `label`, `gap` cells apart, and wraps with a hanging indent.
Lines flow(const Line& label, const Lines& items, int width, int gap);
/// The same for the words of `text`.
Lines wrap(const Line& label, std::string_view text, Style style, int width);

/// `unicode` in a UTF-8 locale, else `ascii`.
std::string_view glyph(std::string_view unicode, std::string_view ascii);

}  // namespace heaptap::top
