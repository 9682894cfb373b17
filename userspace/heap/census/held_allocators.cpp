#include "heap/census/held_allocators.h"

#include "heap/allocators/allocator_entries.h"
#include "heap/census/word_reader.h"

namespace heaptap::census {
namespace {

constexpr std::uint64_t kMoreThanIdleBytes = 4 << 20;

/// Counts the pages that are not all zero. A huge page is resident as a whole once one word of it is written.
bool is_much_written(MemoryReader& memory, AddressRange piece) {
    constexpr std::uint64_t kMaxBlankBytes = 64 << 20;  // an idle allocator does not have this much resident
    const std::size_t page_words = system_page_bytes() / 8;
    if (memory.resident_bytes(piece) >= kMaxBlankBytes) return true;
    std::uint64_t written = 0;
    WordReader(memory).for_each_window(piece, [&](std::uint64_t /*address*/, Words words) {
        for (; words.size() >= page_words; words = words.subspan(page_words)) {
            if (std::ranges::any_of(words.first(page_words), std::identity())) written += system_page_bytes();
        }
    });
    return written >= kMoreThanIdleBytes;
}

/// Whether a global of the module points into more memory than an idle allocator would have written.
bool points_at_much(MemoryReader& memory, AddressRange module, std::vector<AddressRange> pieces) {
    std::erase_if(pieces, [&](AddressRange piece) {
        return size_of(piece) < kMoreThanIdleBytes || memory.resident_bytes(piece) < kMoreThanIdleBytes;
    });
    if (pieces.empty()) return false;
    const std::vector<FoundWord> pointers = pointers_in_variables(memory, module, 8);
    return std::ranges::any_of(pieces, [&](AddressRange piece) {
        const auto points_there = [&](FoundWord pointer) { return piece.contains(pointer.value); };
        return std::ranges::any_of(pointers, points_there) && is_much_written(memory, piece);
    });
}

}  // namespace

std::vector<HeldAllocator> HeldAllocator::find(const ModuleFile& loaded, const SymbolTable& dynamic_symbols,
                                               const SymbolTable& full_symbols) {
    const ElfFile& file = *loaded.file;
    const FoundAllocators found = find_allocators(dynamic_symbols, full_symbols, loaded.contents, file.is_go());
    std::vector<HeldAllocator> all;
    for (const Allocator* allocator : found.all) {
        if (allocator->is_c_library) continue;
        // The environment may enable an idle allocator, but in that case the heap search finds its heap.
        const auto setting =
            allocator->is_idle != nullptr ? allocator->read_setting(loaded.contents, true) : std::nullopt;
        if (setting && allocator->is_idle({.compiled_in = {*setting}})) continue;
        HeldAllocator& held = all.emplace_back();
        held.allocator_ = allocator;
        held.title_ = allocator->title.empty() ? allocator->name : allocator->title;
        if (allocator == &unknown_allocator()) held.title_ = "the malloc in " + std::string(file_name(file.path()));
        held.module_ = loaded.module;
        held.is_malloc_ = allocator == found.owner_of_malloc;
        held.is_in_program_ = file.header().e_type == ET_EXEC || (file.dynamic(DT_FLAGS_1).value_or(0) & DF_1_PIE) != 0;
    }
    return all;
}

bool HeldAllocator::has_unread_heap(MemoryReader& memory, const std::vector<Heap>& heaps,
                                    const std::vector<AddressRange>& unclaimed) {
    if (std::ranges::count(heaps, allocator_->name, &Heap::allocator) != 0) return false;
    // If there is another malloc heap, that allocator gets the malloc calls, perhaps forwarded by this one.
    if (is_malloc_ && std::ranges::all_of(heaps, &Heap::belongs_to_runtime)) return true;
    if (allocator_ == &unknown_allocator()) return false;
    if (allocator_->find_heaps == nullptr && (is_malloc_ || is_in_program_)) return true;
    // The allocator may be idle, or of a version whose tables are unknown.
    has_pointed_at_much_ = has_pointed_at_much_ || points_at_much(memory, module_, unclaimed);
    return has_pointed_at_much_;
}

}  // namespace heaptap::census
