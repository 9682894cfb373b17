#include "snapshot/snapshot_slots.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/timestamp.h"
#include "snapshot/snapshot_schema.h"

namespace heaptap::schema {
namespace {

/// Beyond any real rate or duration, and small enough that rounding it to an integer cannot overflow.
constexpr double kLargestReal = 1e15;

/// Tools that keep numbers as doubles write a million as 1e+06.
template <std::integral T>
std::optional<T> integer(const Scalar& value) {
    const auto fitted = [](auto number) { return std::in_range<T>(number) ? std::optional<T>(number) : std::nullopt; };
    if (const auto* number = std::get_if<std::uint64_t>(&value)) return fitted(*number);
    if (const auto* number = std::get_if<std::int64_t>(&value)) return fitted(*number);
    const auto* real = std::get_if<double>(&value);
    if (real == nullptr || std::trunc(*real) != *real || *real >= 0x1p64 || *real < -0x1p63) return std::nullopt;
    return *real < 0 ? fitted(static_cast<std::int64_t>(*real)) : fitted(static_cast<std::uint64_t>(*real));
}

template <typename T>
bool store(T& target, const std::optional<T>& value) {
    if (value) target = *value;
    return value.has_value();
}

template <std::integral T>
bool convert(T& target, const Scalar& value) {
    return store(target, integer<T>(value));
}

template <typename Id>
requires(std::is_enum_v<Id> && !Named<Id>) bool convert(Id& target, const Scalar& value) {
    const auto number = integer<std::underlying_type_t<Id>>(value);
    return number && std::cmp_greater_equal(*number, 0) && store(target, {Id{*number}});
}

bool convert(bool& target, const Scalar& value) {
    const auto* flag = std::get_if<bool>(&value);
    return flag != nullptr && store(target, {*flag});
}

bool convert(double& target, const Scalar& value) {
    if (const auto* real = std::get_if<double>(&value)) {
        target = *real;
    } else if (const auto whole = integer<std::int64_t>(value)) {
        target = static_cast<double>(*whole);
    } else {
        return false;
    }
    return std::abs(target) <= kLargestReal;
}

bool convert(std::string& target, const Scalar& value) {
    const auto* text = std::get_if<std::string_view>(&value);
    if (text != nullptr) target = *text;
    return text != nullptr;
}

bool convert(WallTime& target, const Scalar& value) {
    const auto* text = std::get_if<std::string_view>(&value);
    return text != nullptr && store(target, parse_timestamp(*text));
}

template <Named Enum>
bool convert(Enum& target, const Scalar& value) {
    for (const auto& [name, named] : kNames<Enum>) {
        if (value == Scalar(name)) return store(target, {named});
    }
    return false;
}

/// An unknown caveat is refused: ignoring it would pass estimates off as exact.
bool convert(Caveats& target, const Scalar& value) {
    for (const auto& [name, member] : kCaveats) {
        if (value == Scalar(name)) return store(target.*member, {true});
    }
    return false;
}

/// `running, exited or execed`, followed by zeros.
template <Named Enum>
constexpr auto kChoices = [] {
    std::array<char, 256> text{};
    char* end = text.data();
    for (std::size_t index = 0; index < kNames<Enum>.size(); index++) {
        const std::string_view separator = index == 0 ? "" : index + 1 < kNames<Enum>.size() ? ", " : " or ";
        end = std::ranges::copy(kNames<Enum>[index].first, std::ranges::copy(separator, end).out).out;
    }
    return text;
}();

template <typename T>
constexpr std::string_view expected_scalar() {
    if constexpr (Named<T>) return kChoices<T>.data();
    if (std::is_same_v<T, bool>) return "true or false";
    if (std::is_same_v<T, double>) return "a number within 1e15 of zero";
    if (std::is_same_v<T, std::string>) return "a string";
    if (std::is_same_v<T, WallTime>) return "a time like 2026-03-01T12:10:00.000Z";
    if (std::is_same_v<T, Caveats>) return "sampled, windowed or incomplete";
    if (sizeof(T) < sizeof(std::uint64_t)) return "a whole number of 32 bits, not negative";
    return std::is_signed_v<T> ? "a whole number" : "a whole number, not negative";
}

template <typename T>
constexpr Shape kScalarShape{
    .expected = expected_scalar<T>(),
    .assign = [](void* target, const Scalar& value) { return convert(*static_cast<T*>(target), value); },
};

template <typename T>
Slot slot(T& target) {
    return {&target, &kScalarShape<T>};
}

Slot slot(Caveats& caveats) {
    static constexpr Shape kShape{
        .expected = "an array",
        .element =
            [](void* target) {
                return Slot{target, &kScalarShape<Caveats>};
            },
    };
    return {&caveats, &kShape};
}

/// A missing element stays NaN.
Slot slot(Reading& reading) {
    static constexpr Shape kNoThird{.expected = "left out of a pair"};
    static constexpr Shape kShape{
        .expected = "a pair of seconds and bytes",
        .element =
            [](void* target) {
                auto& [seconds, bytes] = *static_cast<Reading*>(target);
                if (!std::isnan(bytes)) return Slot{target, &kNoThird};
                return slot(std::isnan(seconds) ? seconds : bytes);
            },
    };
    reading = {NAN, NAN};
    return {&reading, &kShape};
}

template <Record T>
Slot slot(T& record);

template <typename T>
Slot slot(std::vector<T>& values) {
    static constexpr Shape kShape{
        .expected = "an array",
        .element = [](void* target) { return slot(static_cast<std::vector<T>*>(target)->emplace_back()); },
    };
    return {&values, &kShape};
}

template <typename T>
Slot slot(std::optional<T>& value) {
    static constexpr Shape kShape{
        .engage = [](void* target) { return slot(static_cast<std::optional<T>*>(target)->emplace()); },
    };
    return {&value, &kShape};
}

template <Record T>
Slot member_slot(void* target, std::string_view name, FieldSet& seen) {
    Slot found;
    FieldSet bit = 1;
    for_each_field<T>([&](const auto& field) {
        if (field.name == name) {
            auto& value = static_cast<T*>(target)->*field.member;
            if ((seen & bit) != 0) value = {};  // the last duplicate key wins, as in jq
            found = slot(value);
            found.nullable = field.presence == kOptional;
            found.name = field.name;
            seen |= bit;
        }
        bit <<= 1U;
    });
    return found;
}

template <Record T>
std::optional<std::string_view> first_missing(FieldSet seen) {
    std::optional<std::string_view> missing;
    for_each_field<T>([&](const auto& field) {
        if (!missing && field.presence == kRequired && (seen & 1U) == 0) missing = field.name;
        seen >>= 1U;
    });
    return missing;
}

template <Record T>
Slot slot(T& record) {
    static constexpr Shape kShape{.expected = "an object", .member = member_slot<T>, .first_missing = first_missing<T>};
    return {&record, &kShape};
}

}  // namespace

Slot slot_of(Snapshot& snapshot) { return slot(snapshot); }

std::optional<std::uint64_t> whole_number(const Scalar& value) { return integer<std::uint64_t>(value); }

}  // namespace heaptap::schema
