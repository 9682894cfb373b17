#include "cli/top/line.h"

#include <fmt/core.h>
#include <langinfo.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cwchar>

#include "base/text.h"

namespace heaptap::top {
namespace {

constexpr std::size_t kMaxBytes = 4096;  // of one piece of text; names have no bound of their own
constexpr int kMaxAccents = 2;           // on one letter

bool is_utf8_locale() { return std::string_view(nl_langinfo(CODESET)) == "UTF-8"; }

int cells(wchar_t letter) { return letter < 0x80 ? 1 : wcwidth(letter); }

std::wstring displayable(std::string_view raw_text) {
    const std::string safe = printable(raw_text.substr(0, character_start(raw_text, kMaxBytes)));
    const bool utf8 = is_utf8_locale();
    std::wstring result;
    int accents = kMaxAccents;  // so that a leading accent cannot combine with the previous text
    for (std::string_view rest = safe; !rest.empty();) {
        wchar_t letter = static_cast<unsigned char>(rest.front());
        std::size_t length = 1;
        std::mbstate_t state{};
        if (letter >= 0x80 && utf8) length = std::mbrtowc(&letter, rest.data(), rest.size(), &state);
        const int width = letter < 0x80 || utf8 ? cells(letter) : -1;
        accents = width == 0 ? accents + 1 : 0;
        if (width >= 0 && accents <= kMaxAccents) {
            result += letter;
        } else {
            const wint_t code = std::char_traits<wchar_t>::to_int_type(letter);
            const std::string spelled = utf8 ? fmt::format("\\u{:04x}", code) : fmt::format("\\x{:02x}", code);
            result.append(spelled.begin(), spelled.end());
        }
        rest.remove_prefix(std::min(length, rest.size()));
    }
    return result;
}

}  // namespace

Line& Line::add(std::string_view text, Style style) {
    if (text.empty()) return *this;
    spans_.push_back({displayable(text), style});
    for (const wchar_t letter : spans_.back().text) width_ += cells(letter);
    return *this;
}

Line& Line::add(const Line& more) {
    spans_.insert(spans_.end(), more.spans_.begin(), more.spans_.end());
    width_ += more.width_;
    return *this;
}

Line& Line::pad(int width, Style style) {
    if (width <= width_) return *this;
    spans_.push_back({std::wstring(width - width_, L' '), style});
    width_ = width;
    return *this;
}

Line& Line::cut(int width) {
    if (width_ <= width) return *this;
    const std::string_view ellipsis = width > 2 ? glyph("…", "..") : "";
    Line kept = take(width - Line(ellipsis).width());
    kept.add(ellipsis, spans_.empty() ? Style::Plain : spans_.front().style);
    return *this = std::move(kept);
}

Line& Line::restyle(Style style, bool (*chosen)(const Span&)) {
    for (Span& span : spans_) {
        if (chosen == nullptr || chosen(span)) span.style = style;
    }
    return *this;
}

Line Line::take(int width) {
    Line head;
    while (!spans_.empty()) {
        Span& span = spans_.front();
        std::size_t count = 0;
        while (count < span.text.size() && head.width_ + cells(span.text[count]) <= width) {
            head.width_ += cells(span.text[count++]);
        }
        if (count > 0) head.spans_.push_back({span.text.substr(0, count), span.style});
        span.text.erase(0, count);
        if (!span.text.empty()) break;
        spans_.erase(spans_.begin());
    }
    width_ -= head.width_;
    return head;
}

std::string Line::text() const {
    std::string result;
    for (const Span& span : spans_) {
        for (const wchar_t letter : span.text) {
            std::array<char, MB_LEN_MAX> bytes{};
            std::mbstate_t state{};
            const std::size_t length = std::wcrtomb(bytes.data(), letter, &state);
            if (length <= bytes.size()) result.append(bytes.data(), length);
        }
    }
    return result.erase(result.find_last_not_of(' ') + 1);
}

void append(Lines& lines, const Lines& more) { lines.insert(lines.end(), more.begin(), more.end()); }

Line spread(Line left, const Line& right, int width) {
    const int room = width - right.width();
    return left.cut(room - 1).pad(room).add(right).cut(width);
}

Lines flow(const Line& label, const Lines& items, int width, int gap) {
    const int indent = label.width();
    width = std::max(width, indent + 2);  // the widest character must fit
    Lines lines{label};
    for (Line item : items) {
        const bool follows = lines.back().width() > indent;
        if (follows && lines.back().width() + gap + item.width() > width) {
            lines.emplace_back().pad(indent);
        } else if (follows) {
            lines.back().pad(lines.back().width() + gap);
        }
        lines.back().add(item.take(width - lines.back().width()));
        while (item.width() > 0) lines.emplace_back().pad(indent).add(item.take(width - indent));
    }
    return lines;
}

Lines wrap(const Line& label, std::string_view text, Style style, int width) {
    Lines words;
    for (text = text.substr(0, character_start(text, kMaxBytes)); !text.empty();) {
        const std::size_t length = std::min(text.find(' '), text.size());
        words.emplace_back(text.substr(0, length), style);
        text.remove_prefix(std::min(length + 1, text.size()));
    }
    return flow(label, words, width, 1);
}

std::string_view glyph(std::string_view unicode, std::string_view ascii) { return is_utf8_locale() ? unicode : ascii; }

}  // namespace heaptap::top
