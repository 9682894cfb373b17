// usage: late_heap LIBRARY FUNCTION. After the first line of input, loads an allocator and takes 10,000 blocks from it.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void* volatile blocks[10001];
// On arm64, dlopen refuses a library whose static thread-locals are more strictly aligned than the program's.
_Thread_local _Alignas(64) char aligned_variable;

int main(int argc, char** argv) {
    char line[8];
    blocks[0] = malloc(100);
    dprintf(STDOUT_FILENO, "ready\n");
    if (argc != 3 || read(STDIN_FILENO, line, sizeof line) <= 0) return 1;
    void* (*allocate)(size_t) = (void* (*)(size_t))dlsym(dlopen(argv[1], RTLD_NOW), argv[2]);
    for (int index = 1; index <= 10000; index++) blocks[index] = memset(allocate(1000), 1, 1000);
    dprintf(STDOUT_FILENO, "ready\n");
    return (int)read(STDIN_FILENO, line, sizeof line);
}
