// The allocators that a loaded file holds, and whether one that has no readable heap is in use.
//
// One is in use if its file exports `malloc` and no other heap of malloc's is found. One whose heaps are never read
// also is if its file exports `malloc` or is the program. Any other copy is if a variable of its file points into 4 MiB
// or more of memory that nothing else accounts for.
#pragma once

#include <string>
#include <vector>

#include "heap/allocators/allocator.h"
#include "heap/runtimes/memory_finder.h"

namespace heaptap::census {

class HeldAllocator {
  public:
    /// All but a C library's, and a copy that the file is known not to use.
    static std::vector<HeldAllocator> find(const ModuleFile& loaded, const SymbolTable& dynamic_symbols,
                                           const SymbolTable& full_symbols);

    /// Whether it has a heap that is not among `heaps`. `unclaimed` is the anonymous memory outside those.
    bool has_unread_heap(MemoryReader& memory, const std::vector<Heap>& heaps,
                         const std::vector<AddressRange>& unclaimed);
    [[nodiscard]] const std::string& title() const { return title_; }

  private:
    const Allocator* allocator_ = nullptr;
    std::string title_;
    AddressRange module_;
    bool is_malloc_ = false;      // the file exports it as `malloc`
    bool is_in_program_ = false;  // and not in a library, which may bring one that is never called
    bool has_pointed_at_much_ = false;
};

}  // namespace heaptap::census
