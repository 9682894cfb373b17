// New-handlers that never return into operator new: they throw, jump out, or first run on another stack.
// Allocations afterwards must count, whether they are deeper or shallower than the abandoned call.
#include <ucontext.h>

#include <csetjmp>
#include <cstdint>
#include <cstdlib>
#include <new>

#include "case.h"

namespace {
volatile std::size_t huge = SIZE_MAX / 4;
std::jmp_buf before_new;
ucontext_t in_handler, on_other_stack;
char other_stack[1 << 18];
}  // namespace

extern "C" {

SITE void afterwards() { keep(new char[100]); }

SITE void far_below() {
    char frame[8192];
    keep(frame);
    afterwards();
}

SITE void ask_too_much(std::new_handler handler) {
    std::set_new_handler(handler);
    keep(operator new(huge));
    std::abort();
}

SITE void expect_exception(std::new_handler handler) {
    try {
        ask_too_much(handler);
    } catch (const std::bad_alloc&) {
    }
}

SITE void throws() { throw std::bad_alloc(); }
SITE void jumps() { std::longjmp(before_new, 1); }
SITE void elsewhere() { std::free(keep(std::malloc(50))); }

SITE void switches_stacks() {
    getcontext(&on_other_stack);
    on_other_stack.uc_stack = {.ss_sp = other_stack, .ss_flags = 0, .ss_size = sizeof other_stack};
    on_other_stack.uc_link = &in_handler;
    makecontext(&on_other_stack, elsewhere, 0);
    swapcontext(&in_handler, &on_other_stack);
    throws();
}
}

int main() {
    expect_exception(throws);
    far_below();
    afterwards();
    if (setjmp(before_new) == 0) ask_too_much(jumps);
    far_below();
    afterwards();
    expect_exception(switches_stacks);
    far_below();
    afterwards();
}
