#include "snapshot/snapshot_reader.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "snapshot/snapshot_json.h"
#include "snapshot/snapshot_schema.h"
#include "snapshot/snapshot_slots.h"

namespace heaptap {
namespace {

using schema::Scalar;
using schema::Slot;

constexpr std::size_t kMaxQuote = 40;

struct Describe {
    std::string operator()(std::nullptr_t /*null*/) const { return "null"; }
    std::string operator()(std::string_view text) const { return '"' + printable(text.substr(0, kMaxQuote)) + '"'; }
    std::string operator()(auto value) const { return fmt::format("{}", value); }
};

/// Receives the events of nlohmann's SAX parser.
class Reader {
  public:
    explicit Reader(std::string_view text) : text_(text) {}

    Snapshot read() && {
        next_ = schema::slot_of(snapshot_);
        nlohmann::json::sax_parse(text_, this);
        if (!is_heaptap_) throw Error(R"(it is not a heaptap snapshot: it lacks "format": "heaptap")");
        if (!has_version_) throw Error("it has no version; this heaptap reads version {}", schema::kVersion);
        if (fault_) throw Error("{}", *fault_);
        return std::move(snapshot_);
    }

    bool null() { return scalar(nullptr); }
    bool boolean(bool value) { return scalar(value); }
    bool number_integer(std::int64_t value) { return scalar(value); }
    bool number_unsigned(std::uint64_t value) { return scalar(value); }
    bool number_float(double value, const std::string& /*text*/) { return scalar(value); }
    bool string(const std::string& text) { return scalar(std::string_view(text)); }
    static bool binary(const nlohmann::json::binary_t& /*data*/) { return false; }

    bool start_object(std::size_t /*size*/) {
        const Slot slot = engaged(take_slot());
        if (slot.shape != nullptr && ++records_ > kMaxSnapshotRecords) {
            throw Error("it holds more than the limit of {} records", format_count(kMaxSnapshotRecords));
        }
        if (slot.shape != nullptr && slot.shape->member == nullptr) mismatch(slot, "an object");
        return enter(slot, false);
    }

    bool key(const std::string& name) {
        Level& level = levels_.back();
        if (levels_.size() == 1) top_key_ = name;
        next_ = is_ignored(level) ? Slot{} : level.slot.shape->member(level.slot.target, name, level.seen);
        level.field = next_.name;
        return true;
    }

    bool end_object() {
        Level& level = levels_.back();
        if (const auto missing = is_ignored(level) ? std::nullopt : level.slot.shape->first_missing(level.seen)) {
            level.field = *missing;
            fault_ = fmt::format("{} is missing", place());
        }
        levels_.pop_back();
        return true;
    }

    bool start_array(std::size_t /*size*/) {
        const Slot slot = engaged(take_slot());
        if (slot.shape != nullptr && slot.shape->element == nullptr) mismatch(slot, "an array");
        return enter(slot, true);
    }

    bool end_array() {
        levels_.pop_back();
        return true;
    }

    bool parse_error(std::size_t position, const std::string& /*token*/, const std::exception& /*error*/) const {
        const std::string_view before = text_.substr(0, std::max<std::size_t>(position, 1) - 1);
        const auto line = std::ranges::count(before, '\n') + 1;
        const std::size_t column = before.size() - before.rfind('\n');
        if (levels_.empty() && top_key_.empty()) throw Error("it is not a heaptap snapshot, which is a JSON object");
        if (position > text_.size()) throw Error("it is cut short at line {}; save or copy it again", line);
        throw Error("it is not valid JSON at line {}, column {}", line, column);
    }

  private:
    /// An object or array that is open.
    struct Level {
        Slot slot;
        bool is_array = false;
        std::size_t elements = 0;
        std::string_view field;
        schema::FieldSet seen = 0;
    };

    /// After an error, read on only for the format and version: a mismatch there is the better message.
    [[nodiscard]] bool is_ignored(const Level& level) const { return fault_ || level.slot.shape == nullptr; }

    Slot take_slot() {
        if (levels_.empty() || !levels_.back().is_array) return next_;
        Level& level = levels_.back();
        level.elements++;
        return is_ignored(level) ? Slot{} : level.slot.shape->element(level.slot.target);
    }

    static Slot engaged(const Slot& slot) {
        return slot.shape != nullptr && slot.shape->engage != nullptr ? slot.shape->engage(slot.target) : slot;
    }

    bool enter(const Slot& slot, bool is_array) {
        if (levels_.size() == kMaxSnapshotNesting) {
            throw Error("it is nested deeper than the limit of {} levels", kMaxSnapshotNesting);
        }
        levels_.push_back({slot, is_array});
        return true;
    }

    bool scalar(const Scalar& value) {
        if (levels_.size() == 1) read_header(value);
        Slot slot = take_slot();
        if (slot.shape == nullptr || (slot.nullable && std::holds_alternative<std::nullptr_t>(value))) return true;
        slot = engaged(slot);
        if (slot.shape->assign == nullptr || !slot.shape->assign(slot.target, value)) {
            mismatch(slot, std::visit(Describe{}, value));
        }
        return true;
    }

    void read_header(const Scalar& value) {
        if (top_key_ == "format") is_heaptap_ = value == Scalar(schema::kFormat);
        if (top_key_ == "version") {
            has_version_ = true;
            version_ = schema::whole_number(value);
            version_text_ = std::visit(Describe{}, value);
        }
        if (!is_heaptap_ || !has_version_ || version_ == schema::kVersion) return;
        if (!version_) throw Error(".version is {}, but must be a whole number", version_text_);
        throw Error("it has format version {}, and this heaptap reads version {}{}", version_text_, schema::kVersion,
                    version_ > schema::kVersion ? "; open it with a newer heaptap" : "");
    }

    void mismatch(const Slot& slot, std::string_view found) {
        fault_ = fmt::format("{} is {}, but must be {}", place(), found, slot.shape->expected);
    }

    /// The current position, as a jq path.
    [[nodiscard]] std::string place() const {
        std::string path;
        for (const Level& level : levels_) {
            path += level.is_array ? fmt::format("[{}]", level.elements - 1) : fmt::format(".{}", level.field);
        }
        return path;
    }

    std::string_view text_;
    Snapshot snapshot_;
    std::vector<Level> levels_;
    Slot next_;  // for the value that follows a key
    std::size_t records_ = 0;
    std::optional<std::string> fault_;

    std::string top_key_;
    bool is_heaptap_ = false;
    bool has_version_ = false;
    std::optional<std::uint64_t> version_;
    std::string version_text_;
};

}  // namespace

Snapshot read_snapshot_json(std::string_view text) { return Reader(text).read(); }

}  // namespace heaptap
