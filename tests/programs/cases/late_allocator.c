// A plugin loaded with RTLD_DEEPBIND brings its own malloc, and uses it at once.
#include <dlfcn.h>
#include <stdlib.h>

#include "case.h"

#ifdef PLUGIN
static _Alignas(16) char pool[1 << 20];
static size_t used;

SITE void* malloc(size_t size) {
    void* block = pool + used;
    used += (size + 15) & ~15UL;
    return block;
}

SITE void free(void* block) { keep(block); }

SITE void plugin_leaks(void) { keep(malloc(1000)); }
#else
int main(void) {
    void (*leaks)(void) = dlsym(dlopen("./case_late_allocator_plugin.so", RTLD_NOW | RTLD_DEEPBIND), "plugin_leaks");
    for (int i = 0; i < 100; i++) leaks();
}
#endif
