#include "base/members.h"
#include "base/timestamp.h"
#include "snapshot/json_writer.h"
#include "snapshot/snapshot_json.h"
#include "snapshot/snapshot_schema.h"

namespace heaptap {
namespace {

class SnapshotWriter {
  public:
    std::string document(const Snapshot& snapshot) && {
        json_.begin_object();
        json_.key("format").string(schema::kFormat);
        json_.key("version").number(schema::kVersion);
        write_fields(snapshot);
        json_.end_object();
        return std::move(json_).finish() + '\n';
    }

  private:
    template <schema::Record T>
    void write_fields(const T& record) {
        static_assert(count_members<T>() == std::tuple_size_v<decltype(schema::kFields<T>)>,
                      "list the new member in snapshot_schema.h, or it will not be saved");
        schema::for_each_field<T>([&](const auto& field) {
            if constexpr (schema::kIsSparse<T>) {
                static const T kDefaults;
                if (record.*field.member == kDefaults.*field.member) return;
            }
            json_.key(field.name);
            write(record.*field.member);
        });
    }

    template <schema::Record T>
    void write(const T& record) {
        json_.begin_object();
        write_fields(record);
        json_.end_object();
    }

    template <typename T>
    void write(const std::optional<T>& value) {
        value ? write(*value) : json_.null();
    }

    template <typename T>
    void write(const std::vector<T>& values) {
        json_.begin_array();
        for (const T& value : values) {
            if (schema::Record<T>) json_.break_line();  // one record per line suits grep and diff
            write(value);
        }
        json_.end_array();
    }

    template <typename T>
    requires std::is_arithmetic_v<T>
    void write(T number) { json_.number(number); }

    template <typename Id>
    requires std::is_enum_v<Id>
    void write(Id id) {
        if constexpr (schema::Named<Id>) {
            json_.string(schema::name_of(id));
        } else {
            json_.number(raw(id));
        }
    }

    void write(bool value) { json_.boolean(value); }
    void write(const std::string& text) { json_.string(text); }
    void write(WallTime time) { json_.string(format_timestamp(time)); }

    void write(const Reading& reading) {
        json_.begin_array();
        json_.number(reading.seconds);
        json_.number(reading.bytes);
        json_.end_array();
    }

    void write(const Caveats& caveats) {
        json_.begin_array();
        for (const auto& [name, member] : schema::kCaveats) {
            if (caveats.*member) json_.string(name);
        }
        json_.end_array();
    }

    JsonWriter json_;
};

}  // namespace

std::string to_json(const Snapshot& snapshot) { return SnapshotWriter().document(snapshot); }

}  // namespace heaptap
