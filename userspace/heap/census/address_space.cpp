#include "heap/census/address_space.h"

#include <fmt/format.h>

#include "heap/census/software.h"
#include "heap/census/stacks.h"

namespace heaptap::census {
namespace {

constexpr std::string_view kAnonymous = "anonymous memory";

class SpaceMapper {
  public:
    SpaceMapper(MemoryReader& memory, const Inventory& inventory, const Software& software)
        : memory_(memory),
          inventory_(inventory),
          modules_(software.modules()),
          runtimes_(software.runtimes()),
          space_{.threads = memory.threads(),
                 .unread_allocators = software.unread_allocators(),
                 .runtimes = runtimes_.runtimes},
          stacks_(memory, space_.threads) {}

    AddressSpace run() && {
        std::uint64_t claimed_bytes = 0;
        for (const Mapping& mapping : memory_.mappings()) claimed_bytes += add_mapping(mapping);
        ResidentParts& parts = space_.resident;
        const auto take = [&](std::uint64_t bytes) {
            bytes = std::min(bytes, claimed_bytes);
            claimed_bytes -= bytes;
            return bytes;
        };
        parts.runtime += take(inventory_.runtime_resident_bytes);
        for (const Heap& heap : inventory_.heaps)
            parts.free += heap.belongs_to_runtime ? 0 : take(heap.free_resident_bytes());
        for (const AddressRange range : inventory_.unreadable)
            parts.unreadable_heap += take(memory_.resident_bytes(range));
        parts.in_use = claimed_bytes;
        for (const Region& region : space_.regions) part_of(region) += region.resident_bytes;
        return std::move(space_);
    }

  private:
    std::uint64_t& part_of(const Region& region) {
        ResidentParts& parts = space_.resident;
        if (region.root && region.root->place == Root::Place::UnreadableHeap) return parts.unreadable_heap;
        if (region.kind == MemoryKind::ThreadStacks) return parts.stacks;
        if (region.kind == MemoryKind::Runtime) return parts.runtime;
        if (region.kind == MemoryKind::Files) return parts.files;
        return region.kind == MemoryKind::Shared ? parts.shared : parts.mappings;
    }

    /// Returns the mapping's resident bytes that belong to heaps.
    std::uint64_t add_mapping(const Mapping& mapping) {
        const std::size_t first = space_.regions.size();
        const std::vector<AddressRange>& claimed = inventory_.claimed;
        auto claim = std::ranges::upper_bound(claimed, mapping.start, {}, &AddressRange::end);
        const bool has_claim = claim != claimed.end() && claim->start < mapping.end;
        for (std::uint64_t start = mapping.start; start < mapping.end; start = (claim++)->end) {
            const std::uint64_t end = claim == claimed.end() ? mapping.end : std::min(mapping.end, claim->start);
            if (start < end) add_unclaimed(mapping, {start, end});
            if (claim == claimed.end() || end == mapping.end) break;
        }
        // smaps has the true total. pagemap can split it by region, but also counts the shared zero page.
        const MappingSizes sizes = memory_.sizes(mapping);
        std::uint64_t left = sizes.resident_bytes;
        for (Region& region : std::span(space_.regions).subspan(first)) {
            const bool takes_rest = !has_claim && region.end == mapping.end;
            region.resident_bytes = takes_rest || left == 0 ? left : std::min(left, memory_.resident_bytes(region));
            left -= region.resident_bytes;
            if (sizes.swapped_bytes != 0 && !mapping.shared) region.swapped_bytes = memory_.swapped_bytes(region);
        }
        return left;
    }

    void add(AddressRange range, MemoryKind kind, std::string_view name, std::optional<Root> root) {
        if (range.start >= range.end) return;
        if (root) root->address = range.start;
        space_.regions.push_back({range, kind, std::string(name), 0, std::move(root), 0, range.start});
    }

    void add_of_runtime(const Mapping& mapping, AddressRange range, const RuntimePart& part) {
        if (range.start >= range.end) return;
        const Root root{Root::Place::Mapping, 0, std::string(part.name)};
        add(range, MemoryKind::Runtime, part.name, mapping.readable ? std::optional(root) : std::nullopt);
        space_.regions.back().follows_collector = part.follows_collector;
    }

    void add_unclaimed(const Mapping& mapping, AddressRange range) {
        auto region = std::ranges::upper_bound(runtimes_.regions, range.start, {}, &AddressRange::end);
        for (; region != runtimes_.regions.end() && region->start < range.end; ++region) {
            if (range.start < region->start) add_regions(mapping, {range.start, region->start});
            add_of_runtime(mapping, {std::max(range.start, region->start), std::min(range.end, region->end)},
                           *region->part);
            range.start = region->end;
        }
        if (range.start < range.end) add_regions(mapping, range);
    }

    void add_regions(const Mapping& mapping, AddressRange range) {
        const LoadedModule* module = find_containing(modules_, range.start);
        std::optional<Root> root;
        // Some variables are made read-only once they are set.
        const bool was_written = !mapping.executable && memory_.sizes(mapping).anonymous_bytes != 0;
        if ((mapping.writable || was_written) && module != nullptr) {
            root = {Root::Place::Global, 0, module->path, range.start - module->start};
        } else if (mapping.writable) {
            root = {Root::Place::Mapping, 0, mapping.path};
        }
        const std::string_view path = mapping.path;
        const bool is_memory = path.starts_with("/dev/shm/") || path.starts_with("/memfd:") ||
                               path.starts_with("/SYSV") || path.starts_with("/dev/zero") ||
                               path.starts_with("/anon_hugepage") || memory_.sizes(mapping).hugetlb_bytes != 0;
        if (mapping.shared && (is_memory || mapping.deleted || mapping.inode == 0)) {
            return add(range, MemoryKind::Shared, path.starts_with("/dev/zero") ? "anonymous shared memory" : path,
                       root);
        }
        if (mapping.inode != 0 && !is_memory) {
            // Reading a device's memory can have side effects.
            return add(range, MemoryKind::Files, path,
                       mapping.shared || path.starts_with("/dev/") ? std::nullopt : root);
        }
        if (path.starts_with("[v")) return add(range, MemoryKind::Files, path, std::nullopt);  // the kernel's own pages
        if (module != nullptr && mapping.writable) {
            const std::uint64_t end = std::min(range.end, module->end);
            add({range.start, end}, MemoryKind::Mapping, "variables of " + std::string(file_name(module->path)), root);
            range.start = end;
        }
        if (range.start < range.end) add_anonymous(mapping, range);
    }

    void add_anonymous(const Mapping& mapping, AddressRange range) {
        for (const ThreadStack& stack : stacks_.find(mapping, range)) {
            add_plain(mapping, {range.start, stack.start});
            add(stack, MemoryKind::ThreadStacks, "thread stacks",
                Root{.place = Root::Place::Stack, .thread = stack.thread});
            space_.regions.back().live_start = stack.live_start;
            space_.regions.back().has_ended = stack.has_ended;
            range.start = stack.end;
        }
        add_plain(mapping, range);
    }

    void add_plain(const Mapping& mapping, AddressRange range) {
        const std::vector<std::string>& unread = space_.unread_allocators;
        const bool is_unnamed = mapping.path.empty() || mapping.path.starts_with("/anon_hugepage");
        if (range.start >= range.end) return;
        if (is_unnamed && runtimes_.rest != nullptr && (unread.empty() || !runtimes_.rest->yields_to_unread_heap)) {
            add_of_runtime(mapping, range, *runtimes_.rest);
            space_.regions.back().is_runtimes_by_default = true;
            return;
        }
        const auto has_malloc = [](const Heap& heap) { return !heap.belongs_to_runtime; };
        const bool is_heap = mapping.path == "[heap]" && std::ranges::none_of(inventory_.heaps, has_malloc);
        Root root{Root::Place::Mapping, 0, mapping.path.empty() ? std::string(kAnonymous) : mapping.path};
        if (mapping.writable && (is_heap || !unread.empty())) {
            root.place = Root::Place::UnreadableHeap;
            root.module = "unreadable heap";
            if (!unread.empty()) root.module += fmt::format(" of {}", fmt::join(unread, " or "));
        }
        add(range, MemoryKind::Mapping, root.module, mapping.readable ? std::optional(root) : std::nullopt);
    }

    MemoryReader& memory_;
    const Inventory& inventory_;
    const std::vector<LoadedModule>& modules_;
    const RuntimeMap& runtimes_;
    AddressSpace space_;
    StackFinder stacks_;
};

}  // namespace

AddressSpace map_address_space(const Pass& pass, const Inventory& inventory) {
    if (pass.software != nullptr) return SpaceMapper(pass.memory, inventory, *pass.software).run();
    return SpaceMapper(pass.memory, inventory, Software(pass.memory)).run();
}

}  // namespace heaptap::census
