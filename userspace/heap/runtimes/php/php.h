#pragma once

#include "heap/runtimes/runtime.h"

namespace heaptap::php {

inline constexpr RuntimePart kPhpHeap{.name = "PHP heap",
                                      .in_words = "the PHP heap",
                                      .advice =
                                          "heaptap cannot read PHP's objects. In the script, `memory_get_usage()` "
                                          "after `gc_collect_cycles()` shows what each request or job leaves behind."};
inline constexpr std::array kParts{&kPhpHeap};

std::unique_ptr<MemoryFinder> recognise(const ModuleFile& loaded);

inline constexpr Runtime kRuntime{.library = "libphp", .finder = recognise, .parts = kParts};

}  // namespace heaptap::php
