// The ways in which servers put a copy of their code in its place, to have it on huge pages. Each returns 0.
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { DATA = PROT_READ | PROT_WRITE, CODE = PROT_READ | PROT_EXEC, ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS };

static void* copy_of(const char* text, size_t size) {
    return memcpy(mmap(NULL, size, DATA, ANONYMOUS, -1, 0), text, size);
}

int by_mremap(char* text, size_t size) {
    void* copy = copy_of(text, size);
    mprotect(copy, size, CODE);
    return mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, text) != text;
}

int by_mprotect(char* text, size_t size) {
    const void* copy = copy_of(text, size);
    memcpy(mmap(text, size, DATA, ANONYMOUS | MAP_FIXED, -1, 0), copy, size);
    return mprotect(text, size, CODE);
}

int by_memfd(char* text, size_t size) {
    const int file = memfd_create("text", 0);
    return write(file, text, size) < 0 || mmap(text, size, CODE, MAP_PRIVATE | MAP_FIXED, file, 0) != text;
}
