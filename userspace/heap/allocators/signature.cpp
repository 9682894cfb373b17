#include "heap/allocators/signature.h"

namespace heaptap {

// reallocarray is left out: the C libraries pass it to whichever realloc is in force.
const std::vector<EntryPoints>& standard_entry_points() {
    using enum Argument;
    static const std::vector<EntryPoints> entry_points = {{allocates(First), {"malloc"}},
                                                          {kFrees, {"free"}},
                                                          {allocates(Second, First), {"calloc"}},
                                                          {reallocates(First, Second), {"realloc"}},
                                                          {{Operation::AllocateInto, First, Third}, {"posix_memalign"}},
                                                          {allocates(Second), {"aligned_alloc", "memalign"}},
                                                          {allocates(First), {"valloc", "pvalloc"}},
                                                          {kFrees, {"cfree", "free_sized", "free_aligned_sized"}}};
    return entry_points;
}

const std::vector<EntryPoints>& operator_entry_points() {
    using enum Argument;
    static const std::vector<EntryPoints> entry_points = {
        {allocates_or_throws(First),
         {"_Znwm", "_Znam", "_ZnwmRKSt9nothrow_t", "_ZnamRKSt9nothrow_t", "_ZnwmSt11align_val_t",
          "_ZnamSt11align_val_t", "_ZnwmSt11align_val_tRKSt9nothrow_t", "_ZnamSt11align_val_tRKSt9nothrow_t"}},
        {kFrees,
         {"_ZdlPvm", "_ZdlPv", "_ZdaPvm", "_ZdaPv", "_ZdlPvRKSt9nothrow_t", "_ZdaPvRKSt9nothrow_t",
          "_ZdlPvSt11align_val_t", "_ZdaPvSt11align_val_t", "_ZdlPvmSt11align_val_t", "_ZdaPvmSt11align_val_t",
          "_ZdlPvSt11align_val_tRKSt9nothrow_t", "_ZdaPvSt11align_val_tRKSt9nothrow_t"}}};
    return entry_points;
}

}  // namespace heaptap
