#include "daemon/config_file.h"

#include <algorithm>
#include <cctype>
#include <fstream>

#include "base/gzip.h"
#include "base/text.h"
#include "base/units.h"

namespace heaptap {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
constexpr std::string_view kBlank = " \t";
constexpr std::size_t kMaxKeyShown = 40;

void skip_blanks(std::string_view& text) { text.remove_prefix(std::min(text.find_first_not_of(kBlank), text.size())); }

bool consume(std::string_view& text, std::string_view prefix) {
    if (!text.starts_with(prefix)) return false;
    text.remove_prefix(prefix.size());
    skip_blanks(text);
    return true;
}

bool is_over(std::string_view rest) { return rest.empty() || rest.front() == '#' || rest.front() == ';'; }

/// Takes one value off the front of `rest`. A bare one ends at a comment or at one of `stops`.
std::string take_value(std::string_view& rest, std::string_view stops, const Setting& setting) {
    std::string_view value;
    if (rest.starts_with('"') || rest.starts_with('\'')) {
        const std::size_t close = rest.find(rest.front(), 1);
        if (close == std::string_view::npos) throw setting.error("the quote is never closed");
        value = rest.substr(1, close - 1);
        rest.remove_prefix(close + 1);
    } else {
        std::size_t end = is_over(rest) ? 0 : std::min(rest.find_first_of(stops), rest.size());
        for (const std::string_view comment : {" #", "\t#", " ;", "\t;"}) end = std::min(end, rest.find(comment));
        value = rest.substr(0, end);
        value = value.substr(0, value.find_last_not_of(kBlank) + 1);
        if (value.empty()) throw setting.error("a value is missing; give one, or remove the line");
        rest.remove_prefix(end);
    }
    // Curly quotes would silently become part of the name, which would never match.
    if (value.starts_with("\u201c") || value.starts_with("\u2018")) throw setting.error("use straight quotes");
    skip_blanks(rest);
    return std::string(value);
}

/// `comm = a, b` is most likely a list without brackets. But a name may hold a comma, so the whole value is kept too.
std::vector<std::string> read_bare_value(const std::string& value, const Setting& setting) {
    const bool is_names = setting.key == "comm" || setting.key == "allow-host";
    if (value.find(',') == std::string::npos || !is_names) return {value};
    std::vector<std::string> values{value};
    for (std::string_view rest = value; !rest.empty(); consume(rest, ",")) {
        if (!rest.starts_with(',')) values.push_back(take_value(rest, ",", setting));
    }
    return values;
}

std::vector<std::string> take_values(std::string_view& rest, const Setting& setting) {
    const bool is_ipv6 = rest.find("]:") < rest.find_first_of(" \t\"'");
    if (is_ipv6 || !consume(rest, "[")) {
        const bool quoted = rest.starts_with('"') || rest.starts_with('\'');
        const std::string value = take_value(rest, "", setting);
        return quoted ? std::vector{value} : read_bare_value(value, setting);
    }
    std::vector<std::string> values;
    while (!consume(rest, "]")) {
        if (is_over(rest)) throw setting.error("the list has no ] on its line");
        values.push_back(take_value(rest, ",]", setting));
        if (!consume(rest, ",") && !rest.starts_with(']') && !is_over(rest)) throw setting.error("a comma is missing");
    }
    return values;
}

Setting parse_setting(std::string_view rest, std::string place) {
    Setting setting{.place = std::move(place)};
    consume(rest, "--");
    const std::string_view key = rest.substr(0, rest.find_first_of("= \t"));
    for (const unsigned char letter : key) setting.key += static_cast<char>(letter == '_' ? '-' : std::tolower(letter));
    consume(rest, key);
    if (key.starts_with('[')) throw setting.error("the only section is [daemon]");
    if (consume(rest, "=")) setting.values = take_values(rest, setting);
    if (!is_over(rest)) throw setting.error("write key = value, with quotes around the whole value or none");
    return setting;
}

std::string plain_text(std::string_view data) {
    if (data.size() > kMaxConfigBytes) throw Error("it is larger than the limit of {}", format_bytes(kMaxConfigBytes));
    std::string text = is_gzip(data) ? gunzip(data, kMaxConfigBytes) : std::string(data);
    if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
        throw Error("it is in UTF-16; convert it with iconv -f UTF-16 -t UTF-8");
    }
    if (text.find('\0') != std::string::npos) throw Error("it holds a NUL byte; save it as UTF-8 text");
    // Text that is copied from a web page brings no-break spaces with it.
    for (std::size_t at = 0; (at = text.find("\u00a0", at)) != std::string::npos;) text.replace(at, 2, 1, ' ');
    return text;
}

UsageError unreadable(const std::string& name, std::string_view cause) {
    return UsageError("cannot read the config file {}: {}", printable(name), cause);
}

}  // namespace

UsageError Setting::error(std::string_view problem) const {
    return UsageError("{}: '{}': {}", place, printable(key.substr(0, kMaxKeyShown)), problem);
}

std::vector<Setting> parse_config(std::string_view data, const std::string& name) {
    std::string text;
    try {
        text = plain_text(data);
    } catch (const Error& error) {
        throw unreadable(name, error.what());
    }
    std::vector<Setting> settings;
    std::string_view rest = text;
    for (int number = 1; !rest.empty(); number++) {
        std::string_view line = rest.substr(0, rest.find_first_of("\r\n"));
        rest.remove_prefix(line.size());
        rest.remove_prefix(rest.starts_with("\r\n") ? 2 : !rest.empty());
        consume(line, kByteOrderMark);
        skip_blanks(line);
        consume(line, "[daemon]");
        if (!is_over(line)) settings.push_back(parse_setting(line, fmt::format("{}:{}", printable(name), number)));
    }
    return settings;
}

std::vector<Setting> load_config(const std::string& path) {
    std::ifstream file(path, std::ios::binary);
    if (!file) throw unreadable(path, errno_text());
    std::string data(kMaxConfigBytes + 1, '\0');
    file.read(data.data(), std::ssize(data));
    if (file.bad()) throw unreadable(path, errno_text());
    data.resize(file.gcount());
    return parse_config(data, path);
}

}  // namespace heaptap
