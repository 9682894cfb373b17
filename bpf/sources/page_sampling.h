// Which pages are sampled. It compiles for BPF and for the host.
//
// Pages play a knockout tournament: in round r, a hash picks one half of each aligned group of 2^(r+1) pages. So at
// level L exactly one page in each aligned group of 2^L is sampled, and it is sampled at every lower level too. The
// choice depends on the address alone, so every fault on a sampled page is seen, and a contiguous range is counted to
// within two groups.
#pragma once

#include <linux/types.h>

enum {
    CHEAP_PAGE_LEVEL = 5,  // the level at which stack walks add about 2% to the cost of faults
    MAX_PAGE_LEVEL = 20,
    PAGE_SAMPLES_PER_LEVEL = 64,
};

// 0 for the lower half of the group, 1 for the upper.
static inline __u64 winning_half(__u32 seed, __u64 group, __u32 round) {
    __u64 hash = ((group << 5 | round) ^ (__u64)seed << 32) * 0x9e3779b97f4a7c15ULL;
    hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93ULL;
    return hash >> 63;
}

static inline int wins_round(__u32 seed, __u64 page, __u32 round) {
    return (page >> round & 1) == winning_half(seed, page >> round >> 1, round);
}
