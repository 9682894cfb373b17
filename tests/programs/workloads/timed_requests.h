#pragma once

#include <stdio.h>
#include <unistd.h>

#include "workloads/stopwatch.h"

static const uint64_t kSecond = 1000000000;

// Makes one request after another, each of which is told the nanoseconds since the first. Prints the requests of each
// second, and their 99.9th percentile in microseconds.
static inline void time_requests(void (*request)(uint64_t elapsed)) {
    enum { MAX_MICROSECONDS = 16384 };
    for (uint64_t start = now(), end = start + kSecond;; end += kSecond) {
        long by_time[MAX_MICROSECONDS] = {0};
        long requests = 0;
        for (uint64_t begun; (begun = now()) < end; requests++) {
            request(begun - start);
            const uint64_t microseconds = (now() - begun) / 1000;
            by_time[microseconds < MAX_MICROSECONDS ? microseconds : MAX_MICROSECONDS - 1]++;
        }
        int slowest = MAX_MICROSECONDS - 1;
        for (long slower = 0; slowest > 0 && (slower += by_time[slowest]) <= requests / 1000;) slowest--;
        dprintf(STDOUT_FILENO, "%ld %d\n", requests, slowest + 1);
    }
}
