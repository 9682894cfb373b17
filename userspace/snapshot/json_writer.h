#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace heaptap {

/// Writes JSON as it goes, with no document in memory. The text is valid UTF-8 whatever the strings hold.
class JsonWriter {
  public:
    /// A writer whose text holds no `<`, so that it may stand inside an HTML script element.
    static JsonWriter for_html() {
        JsonWriter writer;
        writer.in_html_ = true;
        return writer;
    }

    void begin_object() { open('{'); }
    void end_object() { close('}'); }
    void begin_array() { open('['); }
    void end_array() { close(']'); }
    JsonWriter& key(std::string_view name);
    /// Starts the next value on a line of its own.
    void break_line();

    void null() { token("null"); }
    void boolean(bool value) { token(value ? "true" : "false"); }
    void string(std::string_view text);
    void strings(const std::vector<std::string>& texts);
    void number(std::unsigned_integral auto value) { whole(std::uint64_t{value}); }
    void number(std::signed_integral auto value) { whole(std::int64_t{value}); }
    /// JSON has no infinity or NaN: they become null.
    void number(double value);
    template <typename Number>
    void number(const std::optional<Number>& value) {
        value ? number(*value) : null();
    }

    std::string finish() && { return std::move(text_); }

  private:
    void open(char bracket);
    void close(char bracket);
    void token(std::string_view text);
    void whole(std::uint64_t value);
    void whole(std::int64_t value);

    std::string text_;
    bool after_value_ = false;
    bool in_html_ = false;
};

}  // namespace heaptap
