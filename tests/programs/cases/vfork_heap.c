// A vfork child works on its parent's heap before it execs, as shells and Python's subprocess have done.
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "case.h"

SITE void* parent_allocates(void) { return keep(malloc(5000)); }
SITE void child_leaks(void) { keep(malloc(1000)); }

int main(void) {
    static void* blocks[20];
    for (int i = 0; i < 20; i++) blocks[i] = parent_allocates();
    for (volatile int i = 0; i < 20; i++) {
        if (vfork() == 0) {  // NOLINT(*-security.insecureAPI.vfork)
            child_leaks();
            free(blocks[i]);
            execlp("true", "true", NULL);
            _exit(1);
        }
        wait(NULL);
    }
}
