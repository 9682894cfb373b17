// The tables that libjvm exports give the heap and the code cache. They leave out Metaspace, which is found by the
// shape of its lists: src/hotspot/share/memory/metaspace/virtualSpace{List,Node}.hpp.
#include "heap/runtimes/hotspot/hotspot.h"

#include "heap/runtimes/hotspot/vm_tables.h"

namespace heaptap::hotspot {
namespace {

/// The address range that a Metaspace node has reserved. Empty if `node` is not one.
// After the link to the next node come a start and a size in bytes. Further on, the start is repeated and followed by
// the size in words (from JDK 16) or by the end (before 16).
AddressRange metaspace_node_range(MemoryReader& memory, std::uint64_t node) {
    constexpr std::size_t kLastStart = 3;
    if (!is_pointer(node)) return {};
    const auto words = words_at<20>(memory, node);
    for (std::size_t at = 1; at <= kLastStart; at++) {
        const std::uint64_t start = words[at];
        const std::uint64_t bytes = words[at + 1];
        if (!is_pointer(start, system_page_bytes()) || !is_pointer(bytes, system_page_bytes())) continue;
        const auto repeats = [&](std::uint64_t first, std::uint64_t second) {
            return first == start && (second == bytes / 8 || second == start + bytes);
        };
        if (std::adjacent_find(words.begin() + at + 2, words.end(), repeats) != words.end())
            return {start, start + bytes};
    }
    return {};
}

struct MetaspaceList {
    std::uint64_t head = 0;  // where the pointer to the first node is
    bool is_class_space = false;
};

/// `record` is what a variable of libjvm points at.
std::optional<MetaspaceList> as_metaspace_list(MemoryReader& memory, AddressRange libjvm, std::uint64_t record) {
    const auto is_node = [&](std::uint64_t node) { return metaspace_node_range(memory, node).start != 0; };
    const auto [first, second, third] = words_at<3>(memory, record);
    if (!libjvm.contains(first)) {
        // Before JDK 16 the record is the list itself: the first node, the current one, and whether it is for classes.
        if (!is_node(first) || !is_node(second)) return std::nullopt;
        return MetaspaceList{record, static_cast<std::uint8_t>(third) != 0};
    }
    // From JDK 16 the record has a name and points at the list, which has a vtable, the same name, the first node, and
    // whether it may grow.
    const auto [vtable, name, node, can_grow] = words_at<4>(memory, second);
    if (name != first || !is_node(node)) return std::nullopt;
    return MetaspaceList{second + 16, static_cast<std::uint8_t>(can_grow) == 0};
}

class HotSpotFinder final : public MemoryFinder {
  public:
    HotSpotFinder() = default;
    explicit HotSpotFinder(const ModuleFile& loaded) : libjvm_(loaded.module), file_(loaded.file) {}

    void find(MemoryReader& memory, const std::vector<AddressRange>& /*unclaimed*/, RuntimeMap& map) override {
        map.runtimes.insert(&kRuntime);
        if (file_) read_tables(memory);
        const bool has_heap = add_heap(memory, map);
        map.rest = has_heap ? &kJvmTables : &kJavaOrOther;
        if (!has_heap) return;
        map.add({word_at(memory, code_start_), word_at(memory, code_end_)}, kJvmCode);
        add_metaspace(memory, map);
    }

  private:
    void read_tables(MemoryReader& memory) {
        const Elf64_Phdr* first = file_->segment(PT_LOAD);
        if (first == nullptr) return;
        const LoadedRuntime runtime{*file_, libjvm_.start - (first->p_vaddr - first->p_offset), memory};
        VmTables vm(runtime);
        if (vm.empty()) return;  // libjvm's static constructors have not run yet
        code_start_ = vm.find({"CodeCache::_low_bound"}).value_or(0);
        code_end_ = vm.find({"CodeCache::_high_bound"}).value_or(0);
        heap_pointer_ = vm["Universe::_collectedHeap"];
        start_offset_ = vm["CollectedHeap::_reserved"] + vm["MemRegion::_start"];
        words_offset_ = vm["CollectedHeap::_reserved"] + vm["MemRegion::_word_size"];
        if (vm.lacked_any()) heap_pointer_ = 0;
        file_.reset();
    }

    bool add_heap(MemoryReader& memory, RuntimeMap& map) {
        const std::size_t regions_before = map.regions.size();
        for (const Mapping& mapping : memory.mappings()) {
            if (mapping.path == kJavaHeap.backing_file) map.add({mapping.start, mapping.end}, kJavaHeap);
        }
        if (map.regions.size() > regions_before) return true;
        if (const std::uint64_t heap = heap_.start >= heap_.end ? word_at(memory, heap_pointer_) : 0) {
            const std::uint64_t start = word_at(memory, heap + start_offset_);
            heap_ = {start, start + 8 * word_at(memory, heap + words_offset_)};
        }
        map.add(heap_, kJavaHeap);
        return map.regions.size() > regions_before;
    }

    void add_metaspace(MemoryReader& memory, RuntimeMap& map) {
        constexpr int kMaxNodes = 1 << 16;
        // A starting JVM creates the list for classes first, so search again until another list appears.
        if (std::ranges::all_of(metaspace_lists_, &MetaspaceList::is_class_space)) {
            metaspace_lists_.clear();
            for (const FoundWord pointer : pointers_in_variables(memory, libjvm_, 8)) {
                if (const auto list = as_metaspace_list(memory, libjvm_, pointer.value))
                    metaspace_lists_.push_back(*list);
            }
        }
        int nodes = 0;
        for (const MetaspaceList& list : metaspace_lists_) {
            for (std::uint64_t node = word_at(memory, list.head); node != 0 && nodes++ < kMaxNodes;
                 node = word_at(memory, node)) {
                map.add(metaspace_node_range(memory, node), kMetaspace);
            }
        }
    }

    AddressRange libjvm_;
    std::shared_ptr<const ElfFile> file_;  // until its tables have been read
    // The addresses of three variables, and the offsets of the start and size in the heap's record.
    std::uint64_t code_start_ = 0;
    std::uint64_t code_end_ = 0;
    std::uint64_t heap_pointer_ = 0;
    std::uint64_t start_offset_ = 0;
    std::uint64_t words_offset_ = 0;
    AddressRange heap_;
    std::vector<MetaspaceList> metaspace_lists_;
};

}  // namespace

std::unique_ptr<MemoryFinder> recognise_by_name(std::string_view file) {
    return file == "libjvm.so" ? std::make_unique<HotSpotFinder>() : nullptr;
}

// Every JVM exports JVM_GC, even one without HotSpot's tables.
std::unique_ptr<MemoryFinder> recognise(const ModuleFile& loaded) {
    const bool is_jvm = loaded.symbols.find(kFrames.mark) || loaded.symbols.find("JVM_GC");
    return is_jvm ? std::make_unique<HotSpotFinder>(loaded) : nullptr;
}

}  // namespace heaptap::hotspot
