// Allocates while the loader binds a function on its first call, under a frame that is based on rbx.
#include <stdlib.h>

#include "case.h"

#ifdef PLUGIN
static void chosen(void) {}

SITE static void under_binding(void) { keep(malloc(123)); }

static void (*choose(void))(void) {
    under_binding();
    return chosen;
}

void bound_late(void) __attribute__((ifunc("choose")));
#else
void bound_late(void);

// The array makes rbp its frame pointer, which must survive the walk through the loader.
SITE void calls(int length) {
    char line[length];
    keep(line);
    bound_late();
}

int main(int count, char** arguments) {
    keep(arguments);
    calls(count * 100);
}
#endif
