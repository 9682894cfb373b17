// More stacks and more live blocks than BCC memleak's tables hold.
#include <stdlib.h>

#include "case.h"

SITE void leaf(void) { keep(malloc(100)); }

SITE void branch(int depth) {
    if (!depth) return leaf();
    branch(depth - 1);
    keep(NULL);
    branch(depth - 1);
    keep(NULL);
}

SITE void hoard(void) {
    for (int i = 0; i < 1100000; i++) keep(malloc(8));
}

SITE void latecomer(void) { keep(malloc(10 << 20)); }

int main(void) {
    branch(14);
    hoard();
    latecomer();
}
