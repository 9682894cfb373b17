#include "heap/allocators/scudo/scudo.h"

#include "heap/allocators/other/other.h"

namespace heaptap::scudo {

Allocator describe() {
    Allocator allocator = other::describe();
    allocator.name = "scudo";
    allocator.strings = "SCUDO_OPTIONS|Scudo ERROR: |";
    return allocator;
}

}  // namespace heaptap::scudo
