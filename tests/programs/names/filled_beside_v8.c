// Exports the function that marks V8, and fills 64 MiB with a word that, as a compressed pointer, leads to its like.
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

void mark_of_v8(void) __asm__("_ZN2v82V810GetVersionEv");
void mark_of_v8(void) {}

int main(void) {
    enum { BYTES = 64 << 20 };
    void* const cage = (void*)0x2000000000;  // a multiple of 4 GiB
    if (mmap(cage, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != cage) return 1;
    memset(cage, 1, BYTES);
    printf("%d\n", BYTES);
    fflush(stdout);
    getchar();
}
