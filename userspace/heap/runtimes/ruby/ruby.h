#pragma once

#include "heap/runtimes/runtime.h"

namespace heaptap::ruby {

inline constexpr RuntimePart kRubyHeap{
    .name = "Ruby heap",
    .in_words = "the Ruby heap",
    .advice =
        "heaptap cannot read Ruby's objects. In the process, `GC.stat(:old_objects)` shows whether more and more "
        "survive, and `ObjectSpace.dump_all` from the library objspace lists them with their references, pausing it "
        "meanwhile."};
inline constexpr std::array kParts{&kRubyHeap};

std::unique_ptr<MemoryFinder> recognise(const ModuleFile& loaded);

inline constexpr Runtime kRuntime{
    .title = "Ruby", .file_stems = {"libruby"}, .library = "libruby", .finder = recognise, .parts = kParts};

}  // namespace heaptap::ruby
