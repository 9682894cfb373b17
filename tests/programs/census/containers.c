// Containers of known sizes, most of whose blocks are of one size. It prints "ready" and waits. After each line of
// input it adds to `journal` and loses some more, and prints the address of the journal's newest entry.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cases/case.h"

enum {
    SESSIONS = 400000,
    EVENTS = 200000,
    BRANCHES = 300000,
    JOURNAL_STEP = 100000,
    LOST_STEP = 300,
    BLOCK_BYTES = 40
};

struct session {
    struct session* next;
    char* name;
};
struct event {
    long time;
    struct event* older;
};
struct branch {
    long key, value;
    struct branch* children[2];
};
struct line {
    long words[4];
    struct line* older;
};
struct index {
    long count;
    struct session** buckets;
};

struct index* sessions;  // a small block that leads to a large table
long after_sessions[256];
struct event* events;  // one list, in a random order of addresses
long after_events[256];
struct branch* tree;
long after_tree[256];
struct line* journal;

static uint64_t random_below(uint64_t limit) {
    static uint64_t state = 1;
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (state >> 32U) * limit >> 32U;
}

static void* new_block(void) { return calloc(1, BLOCK_BYTES); }

static void add_session(void) {
    struct session** bucket = &sessions->buckets[random_below(SESSIONS / 4)];
    struct session* session = new_block();
    *session = (struct session){*bucket, strdup("a name that takes a block of sixty-four bytes")};
    *bucket = session;
}

static void add_event(struct event** all, long count) {
    struct event** place = count == 0 ? &events : &all[random_below(count)]->older;
    all[count] = new_block();
    all[count]->older = *place;
    *place = all[count];
}

static void add_branch(void) {
    struct branch** place = &tree;
    while (*place != NULL) place = &(*place)->children[random_below(2)];
    *place = new_block();
}

SITE static void fill(void) {
    struct event** all = calloc(EVENTS, sizeof(void*));
    for (long round = 0; round < SESSIONS; round++) {
        if (round == SESSIONS / 2) {  // so that the index lies among the other blocks
            struct index* moved = new_block();
            *moved = *sessions;
            free(sessions);
            sessions = moved;
        }
        add_session();
        if (round < EVENTS) add_event(all, round);
        if (round < BRANCHES) add_branch();
    }
    free(all);
}

SITE static void grow(void) {
    for (long count = 0; count < JOURNAL_STEP; count++) {
        struct line* line = new_block();
        line->older = journal;
        journal = line;
    }
    for (long count = 0; count < LOST_STEP; count++) keep(calloc(1, 1000));
    keep(calloc(1, 1));
}

int main(void) {
    sessions = new_block();
    sessions->buckets = calloc(SESSIONS / 4, sizeof(void*));
    fill();
    dprintf(STDOUT_FILENO, "ready\n");
    for (char letter = 0; read(STDIN_FILENO, &letter, 1) == 1;) {
        if (letter != '\n') continue;
        grow();
        dprintf(STDOUT_FILENO, "%lu\n", (unsigned long)journal);
    }
}
