// All programs form one object, since they share their tables.
#include "bpf/heap.bpf.h"
#include "bpf/lifecycle.bpf.h"
#include "bpf/pages.bpf.h"
#include "bpf/queries.bpf.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";
