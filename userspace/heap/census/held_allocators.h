// Finds the allocators that a loaded file contains, and tells whether one without a readable heap is in use.
//
// An allocator is in use if its file exports it as `malloc` and no other malloc heap is found. An allocator that
// heaptap has no heap reader for is in use if it is exported as `malloc` or linked into the main program. Any other is
// in use if a global of its file points into 4 MiB or more of written memory that nothing else accounts for.
#pragma once

#include <string>
#include <vector>

#include "heap/allocators/allocator.h"
#include "heap/runtimes/memory_finder.h"

namespace heaptap::census {

class HeldAllocator {
  public:
    /// Skips a C library's allocator, and a copy that the file is known not to use.
    static std::vector<HeldAllocator> find(const ModuleFile& loaded, const SymbolTable& dynamic_symbols,
                                           const SymbolTable& full_symbols);

    /// Whether the allocator has a heap that is not in `heaps`. `unclaimed` is the anonymous memory outside `heaps`.
    bool has_unread_heap(MemoryReader& memory, const std::vector<Heap>& heaps,
                         const std::vector<AddressRange>& unclaimed);
    [[nodiscard]] const std::string& title() const { return title_; }

  private:
    const Allocator* allocator_ = nullptr;
    std::string title_;
    AddressRange module_;
    bool is_malloc_ = false;      // the file exports it as `malloc`
    bool is_in_program_ = false;  // not in a library, which may contain an allocator that is never called
    bool has_pointed_at_much_ = false;
};

}  // namespace heaptap::census
