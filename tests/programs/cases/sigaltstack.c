// A handler on an alternate stack is the first to call into a new plugin.
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>

#include "case.h"

#ifdef PLUGIN
SITE void plugin_leaks(void) { keep(malloc(1000)); }
#else
static void (*leaks)(void);
static char alternate[1 << 16];

SITE void handler(int number) {
    (void)number;
    leaks();
}
SITE void raises(void) { raise(SIGUSR1); }

int main(void) {
    sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    leaks = dlsym(dlopen("./case_sigaltstack_plugin.so", RTLD_NOW), "plugin_leaks");
    for (int i = 0; i < 100; i++) raises();
}
#endif
