// How a struct's fields and an enum's words are listed.
#pragma once

#include <array>
#include <string_view>
#include <tuple>
#include <utility>

namespace heaptap::schema {

template <typename Enum, std::size_t kCount>
using Names = std::array<std::pair<std::string_view, Enum>, kCount>;

/// For each enum that is written as a word.
template <typename Enum>
inline constexpr Names<Enum, 0> kNames{};

template <typename T>
concept Named = std::is_enum_v<T> && !kNames<T>.empty();

/// Empty for a value that the enum does not have.
template <Named Enum>
constexpr std::string_view name_of(Enum wanted) {
    for (const auto& [name, value] : kNames<Enum>) {
        if (value == wanted) return name;
    }
    return {};
}

/// A field is required if its default could be mistaken for a measurement.
enum Presence : bool { kOptional, kRequired };

template <typename Record, typename Value>
struct Field {
    std::string_view name;
    Value Record::*member;
    Presence presence;
};

template <typename Record, typename Value>
constexpr Field<Record, Value> field(std::string_view name, Value Record::*member, Presence presence = kOptional) {
    return {name, member, presence};
}

template <typename T>
inline constexpr std::tuple<> kFields{};

template <typename T>
concept Record = (std::tuple_size_v<decltype(kFields<T>)> != 0);

template <Record T, typename Visitor>
void for_each_field(Visitor visit) {
    std::apply([&](const auto&... fields) { (visit(fields), ...); }, kFields<T>);
}

/// Set it for a struct whose fields are left out while they have their defaults.
template <typename T>
inline constexpr bool kIsSparse = false;

}  // namespace heaptap::schema
