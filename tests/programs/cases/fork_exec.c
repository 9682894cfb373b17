// A forked child starts with no blocks of its own, and its frees leave the parent's alone.
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "case.h"

static void* blocks[1000];

SITE void in_parent(void) {
    for (int i = 0; i < 1000; i++) blocks[i] = keep(malloc(1000));
}

SITE void in_child(void) {
    for (int i = 0; i < 400; i++) free(blocks[i]);
    for (int i = 0; i < 200; i++) keep(malloc(1000));
}

SITE void after_exec(void) { keep(malloc(5000)); }

int main(int argc, char** argv) {
    if (argc > 1) {
        after_exec();
        return 0;
    }
    in_parent();
    if (fork() == 0) {
        in_child();
        execl(argv[0], argv[0], "again", NULL);
        _exit(1);
    }
    int status;
    wait(&status);
    return status != 0;
}
