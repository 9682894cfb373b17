// Two libraries take the same addresses in turn, under the same callers, and allocate the moment they are loaded.
#include <dlfcn.h>
#include <stdlib.h>

#include "case.h"

#ifdef PLUGIN
SITE void PLUGIN(void) { keep(malloc(SIZE)); }
#else
SITE void visit(const char* path, const char* name) {
    void* library = dlopen(path, RTLD_NOW);
    if (!library) abort();
    ((void (*)(void))dlsym(library, name))();
    dlclose(library);
}

int main(void) {
    const char *paths[] = {"./case_first_plugin.so", "./case_second_plugin.so"},
               *names[] = {"first_plugin", "second_plugin"};
    for (volatile int i = 0; i < 2; i++) visit(paths[i], names[i]);
}
#endif
