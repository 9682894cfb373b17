// Six functions get what they ask for through two layers of wrappers, and also call one that makes a thing of its own.
#include <stdlib.h>

#define FUNCTION __attribute__((noinline, used))
static void* volatile kept;

FUNCTION void* take(size_t size) { return malloc(size + 16); }
FUNCTION void* obtain(size_t size) { return (char*)take(size) + 16; }
FUNCTION void make_session(void) { kept = obtain(500000); }

#define USER(name, size)       \
    FUNCTION void name(void) { \
        kept = obtain(size);   \
        make_session();        \
    }
USER(load_index, 2000000)
USER(load_rules, 1000000)
USER(load_users, 3000)
USER(load_paths, 400)
USER(load_names, 50)
USER(load_flags, 8)

int main(void) {
    load_index();
    load_rules();
    load_users();
    load_paths();
    load_names();
    load_flags();
}
