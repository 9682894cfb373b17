// Prints, for several kinds of function, a label, the ELF address of a call made there, and the line of that call.
// It uses no C++ library, so that tests can compile it quickly in many ways.
#include <link.h>

#include <cstdio>

[[gnu::noinline]] void note(const char* label, int line) {
    const ElfW(Addr) call = reinterpret_cast<ElfW(Addr)>(__builtin_return_address(0)) - 1;
    std::printf("%s %lu %d\n", label, call - _r_debug.r_map->l_addr, line);
}

namespace shop {

[[gnu::always_inline]] inline void shelf(int /*height*/) { note("inlined", __LINE__); }

[[gnu::noinline]] void objects() { shelf(1); }

namespace {
struct Till {
    [[gnu::always_inline]] static void ring() { note("local", __LINE__); }
};
}  // namespace

}  // namespace shop

[[gnu::noinline]] static void afterwards() { shop::Till::ring(); }

// GCC makes a clone of this without the constant argument.
[[gnu::noinline]] static void cloned(const char* label, int unused) { note(label, __LINE__ + 0 * unused); }

[[gnu::cold, gnu::noinline]] void complain() { std::fflush(stdout); }

extern "C" [[gnu::noinline]] void plain_c(int count) {
    if (count == 1) {
        complain();
        note("cold", __LINE__);
    }
    note("c", __LINE__);
}

// A variable-sized frame that also needs alignment makes GCC realign it through a register.
[[gnu::noinline]] void realigned(int count) {
    alignas(64) char label[] = "realigned";  // NOLINT(modernize-avoid-c-arrays)
    void* volatile scratch = __builtin_alloca(count);
    note(label, scratch == nullptr ? 0 : __LINE__);
}

int main(int count, char** /*arguments*/) {
    shop::objects();
    afterwards();
    cloned("clone", count);
    plain_c(count);
    realigned(count);
    note("main", __LINE__);
}
