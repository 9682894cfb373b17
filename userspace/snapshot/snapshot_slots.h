// Where each JSON value of a snapshot goes, and its expected type. The reader streams values into these slots, since a
// JSON tree would take ten times the memory of the Snapshot and most of the load time.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "snapshot/snapshot.h"

namespace heaptap::schema {

using Scalar = std::variant<std::nullptr_t, bool, std::uint64_t, std::int64_t, double, std::string_view>;

/// A bit for each field of a record, in the order of the schema.
using FieldSet = std::uint64_t;

struct Shape;

struct Slot {
    void* target = nullptr;
    const Shape* shape = nullptr;  // none for a value that is ignored
    bool nullable = false;
    std::string_view name;  // of the field, if it is one
};

/// How to fill one C++ type. A function is set only if the type takes that kind of JSON value.
struct Shape {
    std::string_view expected;
    bool (*assign)(void* target, const Scalar& value) = nullptr;
    Slot (*element)(void* target) = nullptr;
    Slot (*member)(void* target, std::string_view name, FieldSet& seen) = nullptr;
    std::optional<std::string_view> (*first_missing)(FieldSet seen) = nullptr;
    Slot (*engage)(void* target) = nullptr;  // makes an optional hold a value
};

Slot slot_of(Snapshot& snapshot);
std::optional<std::uint64_t> whole_number(const Scalar& value);

}  // namespace heaptap::schema
