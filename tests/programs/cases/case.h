// Keeps the optimiser from inlining, merging or dropping what a case measures.
#pragma once

#define SITE __attribute__((noipa))

static inline void* keep(void* block) {
    __asm__ volatile("" : : "r"(block) : "memory");
    return block;
}
