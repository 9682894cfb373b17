// Two coroutines, on stacks far from the thread's own, take turns with main and free each other's blocks.
#include <stdlib.h>
#include <ucontext.h>

#include "case.h"

enum { ROUNDS = 100 };
static ucontext_t scheduler, contexts[2];
static char stacks[2][1 << 18];
static void* handed_over;

SITE void producer(void) {
    for (;;) {
        handed_over = keep(malloc(100));
        swapcontext(&contexts[0], &scheduler);
    }
}

SITE void consumer(void) {
    for (;;) {
        free(handed_over);
        keep(malloc(200));
        swapcontext(&contexts[1], &scheduler);
    }
}

SITE void between_turns(void) { keep(malloc(300)); }

static void prepare(int index, void (*body)(void)) {
    getcontext(&contexts[index]);
    contexts[index].uc_stack = (stack_t){.ss_sp = stacks[index], .ss_size = sizeof stacks[index]};
    makecontext(&contexts[index], body, 0);
}

SITE void take_turn(int index) { swapcontext(&scheduler, &contexts[index]); }

int main(void) {
    prepare(0, producer);
    prepare(1, consumer);
    for (int round = 0; round < ROUNDS; round++) {
        take_turn(0);
        between_turns();
        take_turn(1);
    }
}
