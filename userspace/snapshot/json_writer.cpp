#include "snapshot/json_writer.h"

#include <fmt/core.h>

#include <array>
#include <charconv>
#include <cmath>

#include "base/text.h"

namespace heaptap {
namespace {

class Digits {
  public:
    template <typename Number>
    explicit Digits(Number value) : end_(std::to_chars(buffer_.begin(), buffer_.end(), value).ptr) {}
    [[nodiscard]] std::string_view text() const { return {buffer_.begin(), end_}; }

  private:
    std::array<char, 32> buffer_{};
    const char* end_;
};

}  // namespace

JsonWriter& JsonWriter::key(std::string_view name) {
    string(name);
    text_ += ':';
    after_value_ = false;
    return *this;
}

void JsonWriter::break_line() {
    token("\n");
    after_value_ = false;
}

void JsonWriter::string(std::string_view text) {
    token("\"");
    for (const char letter : valid_utf8(text)) {
        if (letter == '"' || letter == '\\') text_ += '\\';
        if (static_cast<unsigned char>(letter) < ' ' || letter == '\x7f' || (in_html_ && letter == '<')) {
            text_ += fmt::format("\\u{:04x}", static_cast<int>(letter));
        } else {
            text_ += letter;
        }
    }
    text_ += '"';
}

void JsonWriter::strings(const std::vector<std::string>& texts) {
    begin_array();
    for (const std::string& text : texts) string(text);
    end_array();
}

void JsonWriter::number(double value) { std::isfinite(value) ? token(Digits(value).text()) : null(); }

void JsonWriter::whole(std::uint64_t value) { token(Digits(value).text()); }

void JsonWriter::whole(std::int64_t value) { token(Digits(value).text()); }

void JsonWriter::open(char bracket) {
    token({&bracket, 1});
    after_value_ = false;
}

void JsonWriter::close(char bracket) {
    text_ += bracket;
    after_value_ = true;
}

void JsonWriter::token(std::string_view text) {
    if (after_value_) text_ += ',';
    text_ += text;
    after_value_ = true;
}

}  // namespace heaptap
