// Adds up the time that probes take from a process, and wakes the governor when its allowance is spent.
#pragma once

#include "bpf/helpers/helpers.bpf.h"

enum {
    TIMED_ONE_IN = 16,
    MAX_UNPREEMPTED_NS = 250000,
    MAX_QUICK_BLOCK_BYTES = 1024,
    SURCHARGE_UNIT = 1024,
    SURCHARGE_STEP = SURCHARGE_UNIT / 64,
    MIN_SURCHARGE = -SURCHARGE_UNIT * 3 / 8,
    MAX_SURCHARGE = SURCHARGE_UNIT * 5 / 8,
};

static __always_inline struct meter* meter_of(struct trace_slot* slot, union probe_cookie cookie) {
    return cookie.slow_path ? &slot->meters[METER_SLOW_PATH] : &slot->meters[METER_HEAP];
}

static __always_inline void charge(struct meter* meter, __u64 nanoseconds) {
    if (FETCH_AND_ADD(&meter->cost_ns, nanoseconds) < meter->alarm_ns) return;
    meter->alarm_ns = ~0ULL;
    raise_alarm(&alarms);
}

// Capped, since a longer time means that the thread was preempted, which is not the probes' cost.
static __always_inline __u64 time_since(__u64 start) {
    const __u64 elapsed = bpf_ktime_get_ns() - start;
    return elapsed < MAX_UNPREEMPTED_NS ? elapsed : MAX_UNPREEMPTED_NS;
}

// Exact mode needs only a rough cost, so it times a random sample of its events.
static __always_inline void charge_since(struct trace_slot* slot, __u64 start, __u64 factor) {
    if (!slot->interval) {
        if (random_number(slot, start) % TIMED_ONE_IN) return;
        factor *= TIMED_ONE_IN;
    }
    charge(&slot->meters[METER_HEAP], factor * time_since(start));
}

static __always_inline __u64 with_surcharge(const struct trace_slot* slot, __u64 nanoseconds) {
    return nanoseconds * (__u32)(SURCHARGE_UNIT + slot->surcharge) / SURCHARGE_UNIT;
}

static __always_inline void charge_traps(struct trace_slot* slot, union probe_cookie cookie, bool with_return) {
    const __u64 entry = cookie.emulated ? slot->emulated_ns : slot->stepped_ns;
    charge(meter_of(slot, cookie), with_surcharge(slot, entry + (with_return ? slot->return_ns : 0)));
}

// Whether the time from this call's entry to its return is almost entirely one trap.
static __always_inline bool worth_timing(const struct trace_slot* slot, union probe_cookie cookie, __u64 size) {
    return slot->round_trip_ns && cookie.return_probe && cookie.emulated && cookie.leaf && !cookie.slow_path &&
           size <= MAX_QUICK_BLOCK_BYTES;
}

// A trap's cost varies by a third between CPUs and over time, so the calibrated prices are corrected by round trips
// timed in this process. Equal steps up and down converge on the median, which ignores slow mallocs and preemption.
static __always_inline void note_round_trip(struct trace_slot* slot, __u64 nanoseconds) {
    slot->last_round_trip_ns = nanoseconds;
    const bool dearer = nanoseconds > with_surcharge(slot, slot->round_trip_ns);
    const __s32 surcharge = slot->surcharge + (dearer ? SURCHARGE_STEP : -SURCHARGE_STEP);
    if (surcharge >= MIN_SURCHARGE && surcharge <= MAX_SURCHARGE) slot->surcharge = surcharge;
}
