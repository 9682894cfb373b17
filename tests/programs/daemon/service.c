// Does what each line of its input says, and answers `done`:
//   leak COUNT SIZE    keeps that many blocks
//   churn COUNT SIZE   frees each at once
//   spike COUNT SIZE   fills each, and frees it
//   drip COUNT SIZE    leaks ten times a second, COUNT times
//   spawn COUNT SIZE   runs itself COUNT times in turn, and each run leaks one block
// `where` answers with the addresses of a function and of a block instead.
// usage: daemon_service [--leak SIZE | --name NAME | IGNORED]
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static void* last_leaked;

__attribute__((noipa)) void LEAK(size_t size) { last_leaked = memset(malloc(size), 1, size); }

__attribute__((noipa)) void churn(size_t size) { free(malloc(size)); }

__attribute__((noipa)) void spike(size_t size) { free(memset(malloc(size), 1, size)); }

static void spawn(const char* program, const char* size) {
    pid_t child = fork();
    if (child == 0) _exit(execl(program, program, "--leak", size, NULL));
    waitpid(child, NULL, 0);
}

int main(int argc, char** argv) {
    if (argc == 3 && strcmp(argv[1], "--leak") == 0) {
        LEAK(strtoul(argv[2], NULL, 10));
        return 0;
    }
    if (argc == 3 && strcmp(argv[1], "--name") == 0) prctl(PR_SET_NAME, argv[2]);

    // With buffers of its own, stdio allocates nothing.
    static char input[BUFSIZ], output[BUFSIZ], line[100];
    setvbuf(stdin, input, _IOLBF, sizeof input);
    setvbuf(stdout, output, _IOLBF, sizeof output);
    while (fgets(line, sizeof line, stdin)) {
        char* rest = line + strcspn(line, " \n");
        *rest++ = '\0';
        if (strcmp(line, "where") == 0) {
            printf("%lu %lu\n", (unsigned long)LEAK, (unsigned long)last_leaked);
            continue;
        }
        size_t count = strtoul(rest, &rest, 10), size = strtoul(rest, NULL, 10);
        while (count-- > 0) {
            if (strcmp(line, "leak") == 0 || strcmp(line, "drip") == 0) LEAK(size);
            if (strcmp(line, "drip") == 0) usleep(100000);
            if (strcmp(line, "churn") == 0) churn(size);
            if (strcmp(line, "spike") == 0) spike(size);
            if (strcmp(line, "spawn") == 0) spawn(argv[0], rest);
        }
        puts("done");
    }
}
