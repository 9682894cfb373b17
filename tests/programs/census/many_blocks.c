// usage: many_blocks COUNT SHAPE. Makes COUNT blocks of 32 to 176 bytes, 104 on average and mostly text, prints a line
// and waits for its input to end.
//   table  a hash table: chains of entries in random order, each entry with a value. One entry in a hundred is lost
//   list   one list in the order of allocation. Nothing is lost
//   maze   one list in random order, whose every block also points at a random other. One in a hundred is lost
//   tree   a complete binary tree. Nothing is lost
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct Block {
    struct Block* next;
    struct Block* other;
};

static void* volatile root;

static uint64_t random_below(uint64_t limit) {
    static uint64_t state = 1;
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (state >> 32U) * limit >> 32U;
}

static struct Block* new_block(void) {
    const size_t size = 24 + 16 * random_below(10);
    struct Block* block = memset(malloc(size), (int)('a' + random_below(26)), size);
    *block = (struct Block){NULL, NULL};
    return block;
}

static void make_table(size_t count) {
    struct Block** buckets = calloc(count / 2, sizeof(void*));
    for (size_t made = 0; made < count / 2; made++) {
        struct Block* entry = new_block();
        entry->other = new_block();
        if (made % 100 == 0) continue;
        struct Block** bucket = &buckets[random_below(count / 2)];
        entry->next = *bucket;
        *bucket = entry;
    }
    root = buckets;
}

static void make_list(size_t count) {
    for (size_t made = 0; made < count; made++) {
        struct Block* block = new_block();
        block->next = root;
        root = block;
    }
}

static void make_maze(size_t count) {
    struct Block** blocks = calloc(count, sizeof(void*));
    root = blocks[0] = new_block();
    for (size_t made = 1, linked = 1; made < count; made++) {
        struct Block* block = new_block();
        if (made % 100 == 0) continue;
        struct Block* before = blocks[random_below(linked)];
        *block = (struct Block){before->next, blocks[random_below(linked)]};
        blocks[linked++] = before->next = block;
    }
    free(blocks);
}

static struct Block* new_tree(size_t count) {  // NOLINT(misc-no-recursion)
    struct Block* block = count > 0 ? new_block() : NULL;
    if (block) block->next = new_tree(count / 2);
    if (block) block->other = new_tree((count - 1) / 2);
    return block;
}

int main(int argc, char** argv) {
    if (argc != 3) return 2;
    const size_t count = strtoul(argv[1], NULL, 10);
    if (strcmp(argv[2], "table") == 0) make_table(count);
    if (strcmp(argv[2], "list") == 0) make_list(count);
    if (strcmp(argv[2], "maze") == 0) make_maze(count);
    if (strcmp(argv[2], "tree") == 0) root = new_tree(count);
    dprintf(STDOUT_FILENO, "ready\n");
    return (int)read(STDIN_FILENO, &(char){0}, 1);
}
