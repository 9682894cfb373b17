// Replaces operator new and delete, and leaves malloc alone. With POOL small blocks come from a free list that malloc
// refills. Without it, every block comes from malloc by way of a helper.
#include <cstdlib>
#include <new>

#include "case.h"

namespace {

SITE void* checked_malloc(std::size_t size) {
    void* block = std::malloc(size);
    if (block == nullptr) throw std::bad_alloc();
    return block;
}

}  // namespace

#ifdef POOL
namespace {

struct alignas(16) Slot {
    Slot* next;  // null while a large block is in use
    alignas(16) char bytes[256];
};
Slot end_of_list;
Slot* free_slots = &end_of_list;

}  // namespace

SITE void* operator new(std::size_t size) {
    if (size > sizeof(Slot::bytes)) {
        auto* large = static_cast<Slot*>(checked_malloc(size + 16));
        large->next = nullptr;
        return large->bytes;
    }
    if (free_slots == &end_of_list) {
        auto* slots = static_cast<Slot*>(checked_malloc(16 * sizeof(Slot)));
        for (Slot* slot = slots; slot != slots + 16; free_slots = slot++) slot->next = free_slots;
    }
    Slot* slot = free_slots;
    free_slots = slot->next;
    return slot->bytes;
}

SITE void operator delete(void* block) noexcept {
    Slot* slot = reinterpret_cast<Slot*>(static_cast<char*>(block) - 16);
    if (slot->next == nullptr) return std::free(slot);
    slot->next = free_slots;
    free_slots = slot;
}
#else
SITE void* operator new(std::size_t size) { return checked_malloc(size); }
SITE void operator delete(void* block) noexcept { std::free(block); }
#endif

SITE void operator delete(void* block, std::size_t /*size*/) noexcept { operator delete(block); }

template <std::size_t Size>
struct Record {
    char bytes[Size];
};

extern "C" SITE void by_allocating() {
    for (int index = 0; index < 100; index++) keep(new Record<100>);
    keep(new Record<5000>);
    keep(new char[30]);
}

extern "C" SITE void by_freeing() {
    delete static_cast<Record<200>*>(keep(new Record<200>));
    delete static_cast<Record<7000>*>(keep(new Record<7000>));
    delete[] static_cast<char*>(keep(new char[40]));
}

int main() {
    by_allocating();
    by_freeing();
}
