#include "heap/census/software.h"

#include "base/error.h"

namespace heaptap::census {
namespace {

std::vector<AddressRange> unclaimed_memory(MemoryReader& memory, const std::vector<AddressRange>& claimed) {
    std::vector<AddressRange> pieces;
    for (const Mapping& mapping : memory.mappings()) {
        const bool is_special = mapping.path.starts_with('[') && !mapping.path.starts_with("[anon:");
        if (!mapping.is_anonymous() || is_special || !mapping.readable) continue;
        std::uint64_t start = mapping.start;
        auto claim = std::ranges::upper_bound(claimed, start, {}, &AddressRange::end);
        for (; claim != claimed.end() && claim->start < mapping.end; start = (claim++)->end) {
            if (start < claim->start) pieces.push_back({start, claim->start});
        }
        if (start < mapping.end) pieces.push_back({start, mapping.end});
    }
    return pieces;
}

/// Merges adjacent regions of the same part. Where two overlap, the one that starts first gets the overlap.
std::vector<RuntimeRegion> disjoint(std::vector<RuntimeRegion> regions) {
    sort_by_start(regions);
    std::vector<RuntimeRegion> kept;
    for (RuntimeRegion region : regions) {
        if (!kept.empty() && region.start <= kept.back().end) {
            if (region.part == kept.back().part) kept.back().end = std::max(kept.back().end, region.end);
            region.start = kept.back().end;
        }
        if (region.start < region.end) kept.push_back(region);
    }
    return kept;
}

}  // namespace

// Guesses from the file's name. Only root can open a file that an upgrade has replaced, and a core may come without its
// programs.
Software::Contents Software::guess_contents(const LoadedModule& module) {
    Contents found;
    for (const Runtime* runtime : known_runtimes()) {
        auto finder = runtime->finder_by_name != nullptr ? runtime->finder_by_name(file_name(module.path)) : nullptr;
        if (finder) found.runtimes.push_back(std::move(finder));
    }
    return found;
}

Software::Contents Software::read_contents(const LoadedModule& module, Fd file) {
    Contents found;
    try {
        const auto elf = std::make_shared<const ElfFile>(std::move(file), module.path);
        const SymbolTable dynamic_symbols = SymbolTable::read_dynamic(*elf);
        const SymbolTable full_symbols = SymbolTable::read_full(*elf);
        const FileContents contents(*elf, dynamic_symbols, full_symbols);
        const DefinedSymbols symbols(*elf);
        const ModuleFile loaded{module, elf, symbols, contents};
        for (const Runtime* runtime : known_runtimes()) {
            if (auto finder = runtime->finder != nullptr ? runtime->finder(loaded) : nullptr)
                found.runtimes.push_back(std::move(finder));
        }
        found.allocators = HeldAllocator::find(loaded, dynamic_symbols, full_symbols);
    } catch (const Error&) {
        return {};  // the mapped code is not an ELF file
    }
    return found;
}

void Software::read_new_files(MemoryReader& memory, const Request& request) {
    const auto& open = request.open_program;
    std::map<Place, Contents> loaded;
    for (const LoadedModule& module : modules_) {
        Place place{module.start, module.path};
        if (auto known = contents_.extract(place)) {
            loaded.insert(std::move(known));
        } else {
            Fd file = open ? open(*memory.mapping_at(module.start)) : Fd();
            loaded.emplace(std::move(place), file ? read_contents(module, std::move(file)) : guess_contents(module));
        }
    }
    contents_ = std::move(loaded);
}

void Software::update(MemoryReader& memory, const Request& request) {
    modules_ = find_modules(memory);
    read_new_files(memory, request);
    const std::vector<AddressRange> unclaimed = unclaimed_memory(memory, claimed_);
    RuntimeMap map;
    for (const auto& [place, contents] : contents_) {
        for (const auto& finder : contents.runtimes) finder->find(memory, unclaimed, map);
    }
    map.regions = disjoint(std::move(map.regions));
    runtimes_ = std::move(map);
}

void Software::note_heaps(MemoryReader& memory, const Inventory& inventory) {
    claimed_ = inventory.claimed;
    std::vector<AddressRange> unclaimed = unclaimed_memory(memory, claimed_);
    std::erase_if(unclaimed, [&](AddressRange piece) { return find_containing(runtimes_.regions, piece.start); });
    unread_allocators_.clear();
    for (auto& [place, contents] : contents_) {
        for (HeldAllocator& held : contents.allocators) {
            if (std::ranges::count(unread_allocators_, held.title()) == 0 &&
                held.has_unread_heap(memory, inventory.heaps, unclaimed))
                unread_allocators_.push_back(held.title());
        }
    }
}

}  // namespace heaptap::census
