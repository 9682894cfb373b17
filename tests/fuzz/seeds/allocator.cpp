// A small library with some of everything that heaptap reads: entries, forwarders, handlers, cold parts and inlining.
#include <cstddef>
#include <cstring>

extern void* refill(std::size_t size);
extern void give_back(void* block);

namespace pool {
namespace {
template <typename Fallback>
inline void* take(void*& list, Fallback fallback) {
    void* block = list;
    if (block == nullptr) return fallback();
    list = *static_cast<void**>(block);
    return block;
}
void* blocks;
}  // namespace

[[gnu::noinline]] void* aligned(std::size_t size) {
    alignas(64) char scratch[64];  // NOLINT(modernize-avoid-c-arrays)
    give_back(scratch);
    give_back(__builtin_alloca(size));
    return refill(size);
}
}  // namespace pool

extern "C" {
void* mallocx(std::size_t size, int flags) { return flags != 0 ? pool::aligned(size) : refill(size); }
void* malloc(std::size_t size) {
    return pool::take(pool::blocks, [=] { return refill(size); });
}
void free(void* block) {
    if (block != nullptr) give_back(block);
}
void* calloc(std::size_t count, std::size_t size) { return std::memset(malloc(count * size), 0, count * size); }
void dallocx(void* block, int /*flags*/) { free(block); }
}

#ifdef __cpp_exceptions
void* operator new(std::size_t size) {
    try {
        return pool::take(pool::blocks, [=] { return refill(size); });
    } catch (...) {
        return malloc(size);
    }
}
#endif
void operator delete(void* block) noexcept { free(block); }
