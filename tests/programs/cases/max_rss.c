// A small program started by a 256 MiB one. getrusage reports over 256 MiB for each of the four.
// The vfork and spawn children borrow their parent's address space until exec: that peak is not theirs.
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "case.h"

static void* touch(size_t size) {
    void* pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return keep(memset(pages, 1, size));
}

int main(int argc, char** argv) {
    if (argc != 2) return 2;
    if (strcmp(argv[1], "big") != 0) {
        void* pages = touch(16 << 20);
        if (!strcmp(argv[1], "after_fork")) munmap(pages, 16 << 20);  // a peak that is over before exit
        return 0;
    }
    touch(256 << 20);
    if (fork() == 0) _exit(execl(argv[0], argv[0], "after_fork", NULL));
    if (vfork() == 0) _exit(execl(argv[0], argv[0], "after_vfork", NULL));
    pid_t child;
    posix_spawn(&child, argv[0], NULL, NULL, (char*[]){argv[0], "after_spawn", NULL}, NULL);
    while (wait(NULL) > 0) continue;
    return execl(argv[0], argv[0], "in_place", NULL);
}
