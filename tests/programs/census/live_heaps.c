// usage: live_heaps SHAPE. Builds that shape of nodes, prints a line, and then obeys each line that it reads:
//   grow    adds nodes
//   toggle  makes or undoes the shape's one change
// It answers with the number of nodes, the address of the first one made, and that of the word that holds them all.
#include <linux/io_uring.h>
#include <pwd.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { kFirstNodes = 4000, kStepNodes = 50, kShortLived = 5, kRingEntries = 4096 };

struct Node {
    struct Node* next;
    struct Node* back;
    char text[296];
};
struct Header {
    struct Node* head;
    char** names;
    char padding[100];
};
struct Owner {
    struct Header* header;
    char padding[600];
};

// Far enough apart to be separate variables without symbols.
#define APART __attribute__((aligned(2048)))
static struct Node* volatile global_head APART;
static struct Owner* volatile global_owner APART;
static void* volatile cursor APART;
static struct Node** volatile array APART;
static void* short_lived[kShortLived] APART;
static __thread struct Node* volatile thread_head;
static __thread struct Owner* volatile thread_owner;

static const char* shape APART;
static size_t count;
static uintptr_t first_inverted;  // so that it is no pointer
static uintptr_t middle_inverted;
static uintptr_t head_inverted;  // where the chain's head is
static uintptr_t root_inverted;

static int is(const char* name) { return strcmp(shape, name) == 0; }
static void* inverted(uintptr_t address) { return (void*)~address; }

static struct Node* new_node(void) {
    struct Node* node = memset(malloc(sizeof *node), 'n', sizeof *node);
    node->next = node->back = NULL;
    if (count == 0) first_inverted = ~(uintptr_t)node;
    if (count++ == kFirstNodes / 2) middle_inverted = ~(uintptr_t)node;
    return node;
}

static struct Owner* new_owner(void) {
    struct Owner* owner = calloc(1, sizeof *owner);
    owner->header = calloc(1, sizeof *owner->header);
    return owner;
}

static char** new_names(void) {
    char** names = calloc(kFirstNodes, sizeof *names);
    for (int index = 0; index < kFirstNodes; index++) names[index] = calloc(1, 120);
    return names;
}

/// The kernel gets the only pointer to each of `reads` buffers, for a read that never ends.
static void start_reads(unsigned reads) {
    struct io_uring_params layout = {0};
    const int ring = (int)syscall(SYS_io_uring_setup, kRingEntries, &layout);
    if (ring < 0) exit(3);
    const int both = PROT_READ | PROT_WRITE;
    char* queue = mmap(NULL, layout.sq_off.array + kRingEntries * 4, both, MAP_SHARED, ring, IORING_OFF_SQ_RING);
    struct io_uring_sqe* entries = mmap(NULL, kRingEntries * sizeof *entries, both, MAP_SHARED, ring, IORING_OFF_SQES);
    const int silent = eventfd(0, 0);
    for (unsigned index = 0; index < reads; index++) {
        const uintptr_t node = (uintptr_t)new_node();
        entries[index] = (struct io_uring_sqe){.opcode = IORING_OP_READ, .fd = silent, .addr = node, .len = 8};
        ((unsigned*)(queue + layout.sq_off.array))[index] = index;
    }
    *(unsigned*)(queue + layout.sq_off.tail) = reads;
    if (syscall(SYS_io_uring_enter, ring, reads, 0, 0, NULL, 0) != reads) exit(3);
    memset(entries, 0, reads * sizeof *entries);
}

static void add_node(void) {
    struct Node* node = new_node();
    if (is("array")) {
        if (count % kStepNodes == 1) {
            struct Node** larger = calloc(count + kStepNodes, sizeof(void*));
            struct Node** old = array;
            if (old != NULL) memcpy(larger, old, (count - 1) * sizeof(void*));
            array = larger;
            if (old != NULL) explicit_bzero(old, (count - 1) * sizeof(void*));  // as if it were unmapped
            free(old);
        }
        array[count - 1] = node;
    } else if (is("packed")) {
        memcpy(node->text + 1 + count % 7, (void*)&global_head, sizeof(void*));
        global_head = node;
    } else if (is("left_out") || is("mapped")) {
        array[count - 1] = node;
    } else if (is("handles")) {
        void** handle = calloc(3, sizeof(void*));
        handle[0] = cursor;
        handle[1] = node;
        cursor = handle;
    } else if (is("mixed") || is("buffers")) {
        if (cursor == NULL) cursor = calloc(kFirstNodes, sizeof(void*));
        ((void**)cursor)[count - 1] = calloc(1, is("mixed") ? 16 * (count % 60) + 8 : count % 2 == 0 ? 2000 : 20000);
        free(node);
    } else if (head_inverted != 0) {
        struct Node** head = inverted(head_inverted);
        node->next = *head;
        if (*head != NULL && global_owner != NULL && !is("block")) node->next->back = node;
        *head = node;
    }
}

/// Frees short-lived blocks, so that the next nodes are made of them, and takes new ones.
static void recycle(void** table) {
    for (int index = 0; index < kShortLived; index++) free(table[index]);
    for (int index = 0; index < kShortLived; index++) add_node();
    for (int index = 0; index < kShortLived; index++) table[index] = calloc(1, sizeof(struct Node));
}

/// Frees a large block, so that the next nodes are cut from it. Its successor lies further on.
static void carve(void) {
    void* large = cursor;
    cursor = calloc(4, kStepNodes * sizeof(struct Node));
    free(large);
}

static void toggle(struct Owner* local_owner) {
    if (is("cursor")) cursor = cursor != NULL ? NULL : inverted(middle_inverted);
    if (is("borrowed")) thread_owner->header = thread_owner->header != NULL ? NULL : local_owner->header;
    if (is("handed_over")) {
        struct Owner* deeper = calloc(1, 1000);
        deeper->header = global_owner->header;
        global_owner = NULL;
        array[0] = (void*)deeper;
    }
    if (is("second")) global_owner->header->names = new_names();
}

static void hold(volatile void* root, volatile void* head) {
    root_inverted = ~(uintptr_t)root;
    head_inverted = head == NULL ? 0 : ~(uintptr_t)head;
}

/// glibc takes a buffer from the freed block, and fills only its start.
static void* leave_stale_words(void) {
    enum { kWords = 7500 };
    void* target = malloc(sizeof(struct Node));
    void** words = malloc(kWords * sizeof(void*));
    for (int index = 0; index < kWords; index++) words[index] = target;
    free(words);
#ifndef STATIC
    getpwnam("no-such-user");
#endif
    return target;
}

__attribute__((noipa)) static void build(struct Node* volatile* local_head, struct Owner* volatile* local_owner) {
    void* stale_target = is("stale") ? leave_stale_words() : NULL;
    if (is("global") || is("packed")) hold(&global_head, &global_head);
    if (is("stack") || is("carved") || is("recycled") || is("recycled_in_block")) hold(local_head, local_head);
    if (is("thread_local")) hold(&thread_head, &thread_head);
    if (is("array") || is("left_out") || is("mapped")) hold(&array, NULL);
    if (is("left_out") || is("mapped")) {
        array = mmap(NULL, 4 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (is("left_out")) madvise(array, 4 << 20, MADV_DONTDUMP);
    }
    if (is("block") || is("ring") || is("cursor") || is("interior") || is("stale") || is("second")) {
        global_owner = new_owner();
        hold(&global_owner, &global_owner->header->head);
    }
    if (is("borrowed")) {
        *local_owner = new_owner();
        *(char***)(*local_owner)->padding = new_names();
        thread_owner = calloc(1, sizeof *thread_owner);
        hold(local_owner, &(*local_owner)->header->head);
    }
    if (is("handed_over")) {
        global_owner = new_owner();
        hold(&array, &global_owner->header->head);
        array = (void*)new_names();
        for (int index = 0; index < kFirstNodes; index++) array[index] = realloc(array[index], 900);
    }
    if (is("pending") || is("idle_ring")) start_reads(is("pending") ? kFirstNodes : 0);
    while (count < kFirstNodes) {
        if (count == 100) free(stale_target);
        add_node();
    }
    if (is("interior")) cursor = (char*)inverted(middle_inverted) + 16;
}

/// Leaves the words of its callees far below the stack pointer.
__attribute__((noipa)) static void obey(char command, struct Node* volatile* head, struct Owner* volatile* owner) {
    volatile char depth[1 << 16];
    depth[0] = 0;
    if (command == 'b') build(head, owner);
    if (command == 'g' && is("recycled")) recycle(short_lived);
    if (command == 'g' && is("recycled_in_block")) recycle(cursor = cursor != NULL ? cursor : calloc(kShortLived, 8));
    if (command == 'g' && is("carved")) carve();
    if (command == 't') toggle(*owner);
    for (int added = (unsigned char)depth[0]; command == 'g' && added < kStepNodes; added++) add_node();
    if (command == 'b') dprintf(STDOUT_FILENO, "ready\n");
    if (command != 'b') dprintf(STDOUT_FILENO, "%zu %lu %lu\n", count, ~first_inverted, ~root_inverted);
}

int main(int argc, char** argv) {
    struct Node* volatile head = NULL;
    struct Owner* volatile owner = NULL;
    struct Node* volatile newest = NULL;
    shape = argv[argc - 1];
    obey('b', &head, &owner);
    for (char line[16] = {0}; read(STDIN_FILENO, line, sizeof line) > 0;) {
        if (is("leak")) newest = new_node();
        if (is("global")) newest = global_head;
        obey(line[0], &head, &owner);
    }
    return newest == head;
}
