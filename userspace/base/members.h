// Accesses the members of a plain struct without a list of them that could go stale. Boost.PFR does this from Boost
// 1.75, which Debian 12 cannot install beside its default Boost.
#pragma once

#include <tuple>
#include <type_traits>

namespace heaptap {

struct AnyMember {
    template <typename Member>
    operator Member() const&&;
};

template <typename Struct, typename... Members>
constexpr std::size_t count_members() {
    if constexpr (requires { Struct{Members{}..., AnyMember{}}; }) {
        return count_members<Struct, Members..., AnyMember>();
    } else {
        return sizeof...(Members);
    }
}

// Before C++26, a structured binding must spell out its names.
#define HEAPTAP_TIE_IF(count, ...)                      \
    if constexpr (count_members<Struct>() == (count)) { \
        auto& [__VA_ARGS__] = value;                    \
        return std::tie(__VA_ARGS__);                   \
    }

template <typename Struct>
auto tie_members(Struct& value) {  // NOLINT(readability-function-cognitive-complexity)
    static_assert(count_members<Struct>() <= 20, "add a line below");
    HEAPTAP_TIE_IF(1, a)
    HEAPTAP_TIE_IF(2, a, b)
    HEAPTAP_TIE_IF(3, a, b, c)
    HEAPTAP_TIE_IF(4, a, b, c, d)
    HEAPTAP_TIE_IF(5, a, b, c, d, e)
    HEAPTAP_TIE_IF(6, a, b, c, d, e, f)
    HEAPTAP_TIE_IF(7, a, b, c, d, e, f, g)
    HEAPTAP_TIE_IF(8, a, b, c, d, e, f, g, h)
    HEAPTAP_TIE_IF(9, a, b, c, d, e, f, g, h, i)
    HEAPTAP_TIE_IF(10, a, b, c, d, e, f, g, h, i, j)
    HEAPTAP_TIE_IF(11, a, b, c, d, e, f, g, h, i, j, k)
    HEAPTAP_TIE_IF(12, a, b, c, d, e, f, g, h, i, j, k, l)
    HEAPTAP_TIE_IF(13, a, b, c, d, e, f, g, h, i, j, k, l, m)
    HEAPTAP_TIE_IF(14, a, b, c, d, e, f, g, h, i, j, k, l, m, n)
    HEAPTAP_TIE_IF(15, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o)
    HEAPTAP_TIE_IF(16, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p)
    HEAPTAP_TIE_IF(17, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q)
    HEAPTAP_TIE_IF(18, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r)
    HEAPTAP_TIE_IF(19, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s)
    HEAPTAP_TIE_IF(20, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t)
}

#undef HEAPTAP_TIE_IF

}  // namespace heaptap
