#include "allocators/allocators.h"

namespace heaptap {
namespace {

constexpr Register kFirst = Register::Rdi;
constexpr Register kSecond = Register::Rsi;
constexpr Register kThird = Register::Rdx;
constexpr Register kFourth = Register::Rcx;

constexpr Signature allocates(Register size, std::optional<Register> count = {}) {
    return {Operation::Allocate, {}, size, count};
}

constexpr Signature allocates_or_throws(Register size, std::optional<Register> count = {}) {
    return {Operation::Allocate, {}, size, count, true};
}

constexpr Signature reallocates(Register pointer, Register size, std::optional<Register> count = {}) {
    return {Operation::Reallocate, pointer, size, count};
}

constexpr Signature kFrees = {Operation::Free, kFirst};

Allocator jemalloc() {
    return {.kind = AllocatorKind::Jemalloc,
            .name = "jemalloc",
            .prefixes = {"", "je_", "_rjem_"},
            .markers = {"mallctl", "mallocx", "rallocx"},
            .leaves = {"malloc", "calloc", "mallocx"},
            .entry_points = {{allocates(kFirst), {"mallocx"}},
                             {kFrees, {"sdallocx", "dallocx"}},
                             {reallocates(kFirst, kSecond), {"rallocx"}},
                             {{Operation::Resize, kFirst, kSecond}, {"xallocx"}}}};
}

// In new-mode its malloc runs the new-handler too, but catches what that throws before it meets a return probe.
Allocator tcmalloc() {
    return {.kind = AllocatorKind::Tcmalloc,
            .name = "tcmalloc",
            .prefixes = {"tc_"},
            .markers = {"malloc_size", "set_new_mode"},
            .leaves = {"malloc", "calloc"},
            .entry_points = {{allocates(kFirst), {"malloc_skip_new_handler"}},
                             {allocates_or_throws(kFirst),
                              {"new", "newarray", "new_nothrow", "newarray_nothrow", "new_aligned", "newarray_aligned",
                               "new_aligned_nothrow", "newarray_aligned_nothrow"}},
                             {kFrees,
                              {"delete", "deletearray", "delete_sized", "deletearray_sized", "delete_nothrow",
                               "deletearray_nothrow", "delete_aligned", "deletearray_aligned", "delete_sized_aligned",
                               "deletearray_sized_aligned", "delete_aligned_nothrow", "deletearray_aligned_nothrow"}}}};
}

Allocator mimalloc() {
    return {
        .kind = AllocatorKind::Mimalloc,
        .name = "mimalloc",
        .prefixes = {"mi_"},
        .markers = {"malloc", "malloc_aligned", "heap_malloc"},
        .leaves = {"malloc", "calloc", "zalloc", "malloc_small", "heap_malloc"},
        .entry_points = {
            {allocates(kFirst),
             {"zalloc", "malloc_small", "zalloc_small", "malloc_aligned", "malloc_aligned_at", "zalloc_aligned",
              "zalloc_aligned_at"}},
            {allocates(kSecond, kFirst), {"mallocn", "calloc_aligned", "calloc_aligned_at"}},
            {allocates(kSecond),
             {"heap_malloc", "heap_zalloc", "heap_malloc_small", "heap_malloc_aligned", "heap_malloc_aligned_at",
              "heap_zalloc_aligned", "heap_zalloc_aligned_at"}},
            {allocates(kThird, kSecond),
             {"heap_calloc", "heap_mallocn", "heap_calloc_aligned", "heap_calloc_aligned_at"}},
            {allocates_or_throws(kFirst), {"new", "new_nothrow", "new_aligned", "new_aligned_nothrow"}},
            {allocates_or_throws(kSecond, kFirst), {"new_n"}},
            {allocates_or_throws(kSecond), {"heap_alloc_new"}},
            {allocates_or_throws(kThird, kSecond), {"heap_alloc_new_n"}},
            {reallocates(kFirst, kSecond),
             {"expand", "reallocf", "rezalloc", "realloc_aligned", "realloc_aligned_at", "rezalloc_aligned",
              "rezalloc_aligned_at"}},
            {reallocates(kFirst, kThird, kSecond), {"reallocn", "recalloc", "recalloc_aligned", "recalloc_aligned_at"}},
            {reallocates(kSecond, kThird),
             {"heap_realloc", "heap_reallocf", "heap_rezalloc", "heap_realloc_aligned", "heap_realloc_aligned_at",
              "heap_rezalloc_aligned", "heap_rezalloc_aligned_at"}},
            {reallocates(kSecond, kFourth, kThird),
             {"heap_reallocn", "heap_recalloc", "heap_recalloc_aligned", "heap_recalloc_aligned_at"}},
            {kFrees, {"free_size", "free_aligned", "free_size_aligned"}}}};
}

// Other allocators define __libc_malloc as well, to replace it.
Allocator glibc() {
    return {.kind = AllocatorKind::Glibc,
            .name = "glibc",
            .prefixes = {""},
            .markers = {"__libc_mallopt"},
            .leaves = {"malloc", "calloc"},
            .defines_operators = false};
}

Allocator musl() {
    return {.kind = AllocatorKind::Musl,
            .name = "musl",
            .prefixes = {""},
            .markers = {"__dls3", "__libc_malloc_impl", "__simple_malloc"},
            .leaves = {"malloc"},
            .defines_operators = false};
}

}  // namespace

const std::vector<Allocator>& known_allocators() {
    static const std::vector<Allocator> allocators = {jemalloc(), tcmalloc(), mimalloc(), glibc(), musl()};
    return allocators;
}

const Allocator& unknown_allocator() {
    static const Allocator allocator = {.kind = AllocatorKind::Other, .name = "other"};
    return allocator;
}

// reallocarray is left out: it ends in whichever realloc is in force.
const std::vector<EntryPoints>& standard_entry_points() {
    static const std::vector<EntryPoints> entry_points = {
        {allocates(kFirst), {"malloc"}},
        {kFrees, {"free"}},
        {allocates(kSecond, kFirst), {"calloc"}},
        {reallocates(kFirst, kSecond), {"realloc"}},
        {{Operation::AllocateInto, kFirst, kThird}, {"posix_memalign"}},
        {allocates(kSecond), {"aligned_alloc", "memalign"}},
        {allocates(kFirst), {"valloc", "pvalloc"}},
        {kFrees, {"cfree", "free_sized", "free_aligned_sized"}}};
    return entry_points;
}

const std::vector<EntryPoints>& operator_entry_points() {
    static const std::vector<EntryPoints> entry_points = {
        {allocates_or_throws(kFirst),
         {"_Znwm", "_Znam", "_ZnwmRKSt9nothrow_t", "_ZnamRKSt9nothrow_t", "_ZnwmSt11align_val_t",
          "_ZnamSt11align_val_t", "_ZnwmSt11align_val_tRKSt9nothrow_t", "_ZnamSt11align_val_tRKSt9nothrow_t"}},
        {kFrees,
         {"_ZdlPvm", "_ZdlPv", "_ZdaPvm", "_ZdaPv", "_ZdlPvRKSt9nothrow_t", "_ZdaPvRKSt9nothrow_t",
          "_ZdlPvSt11align_val_t", "_ZdaPvSt11align_val_t", "_ZdlPvmSt11align_val_t", "_ZdaPvmSt11align_val_t",
          "_ZdlPvSt11align_val_tRKSt9nothrow_t", "_ZdaPvSt11align_val_tRKSt9nothrow_t"}}};
    return entry_points;
}

}  // namespace heaptap
