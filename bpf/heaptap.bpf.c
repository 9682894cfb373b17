// All programs form one object, since they share their tables.
#include "bpf/core/lifecycle.bpf.h"
#include "bpf/core/queries.bpf.h"
#include "bpf/sources/heap.bpf.h"
#include "bpf/sources/kernel_pages.bpf.h"
#include "bpf/sources/pages.bpf.h"
#include "bpf/sources/ranges.bpf.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";
