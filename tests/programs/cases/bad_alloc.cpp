// An exception cannot pass a uretprobe. A program that catches bad_alloc must still do so when traced.
#include <cstdint>
#include <new>

#include "case.h"

volatile std::size_t huge = SIZE_MAX / 4;

SITE bool catches() {
    try {
        keep(operator new(huge));
    } catch (const std::bad_alloc&) {
        return true;
    }
    return false;
}

SITE void afterwards() { keep(new char[100]); }

int main() {
    if (!catches()) return 1;
    afterwards();
}
