#include "heap/census/roots.h"

#include "heap/census/pointers.h"
#include "heap/census/thread_locals.h"
#include "system/process/modules.h"

namespace heaptap::census {
namespace {

bool is_library(std::string_view path) { return file_name(path).find(".so") != std::string_view::npos; }

bool has_globals(const Region& region) { return region.root && region.root->place == Root::Place::Global; }

}  // namespace

Rank rank_of_module(std::string_view path) {
    const std::string_view name = file_name(path);
    const auto is_one_of = [&](std::initializer_list<std::string_view> prefixes) {
        return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return name.starts_with(prefix); });
    };
    if (!is_library(path)) return Rank::Program;
    const auto is_its_library = [&](const Runtime* runtime) {
        return !runtime->library.empty() && name.starts_with(runtime->library);
    };
    if (std::ranges::any_of(known_runtimes(), is_its_library)) return Rank::Program;
    if (is_one_of({"libjemalloc", "libtcmalloc", "libmimalloc"})) return Rank::Weak;
    const bool is_c_library =
        is_one_of({"libc.so", "libc-2.", "ld-", "libpthread", "libdl", "libnss_", "libresolv", "libstdc++", "libc++"});
    return is_c_library ? Rank::CLibrary : Rank::Library;
}

class RootReadings::Reader {
  public:
    Reader(const Pass& pass, const BlockIndex& blocks, const AddressSpace& space, RootReadings& readings)
        : pass_(pass),
          blocks_(blocks),
          space_(space),
          readings_(readings),
          reader_(pass.memory),
          vacancies_(space, blocks),
          earlier_(pass.budget),
          is_first_(!readings.hidden_) {
        for (const Word word : readings.words_) earlier_.push_back(hash_of(word));
        std::ranges::sort(earlier_);
        for (const Mapping& mapping : pass.memory.mappings()) {
            if (mapping.path == "[heap]") break_ = mapping.end;
        }
    }

    Hidden run(std::span<const AddressRange> unreadable) {
        for (const Region& region : space_.regions) {
            if (has_globals(region)) add_globals(region);
        }
        for (const ThreadLocals& locals : thread_locals_) {
            add_range(locals, {key_of(MemoryKind::Held, "thread-local"), locals.root, Rank::ThreadLocal});
        }
        for (const ThreadState& thread : space_.threads) add_registers(thread);
        for (const Region& region : space_.regions) {
            if (region.root && region.kind == MemoryKind::ThreadStacks) add_stack(region);
        }
        for (const Region& region : space_.regions) {
            if (!region.root || has_globals(region) || region.kind == MemoryKind::ThreadStacks) continue;
            add_region(region, key_of(region.finding(), 0), rank_of_mapping(region));
        }
        for (const AddressRange range : unreadable) {
            add_range(range, {key_of(MemoryKind::Held, "unreadable"), {Root::Place::UnreadableHeap}, Rank::Unsure});
        }
        const KernelRoots kernel = pass_.memory.kernel_roots();
        add_values(kernel.words, {key_of(MemoryKind::Held, "kernel"), {.place = Root::Place::Kernel}, Rank::Kernel});

        if (reader_.unread_bytes() != 0) return pass_.memory.is_live() ? Hidden::InSwap : Hidden::LeftOutOfCore;
        // An io_uring may outlive its descriptor, and a core has no descriptors.
        const bool has_unseen_ring =
            kernel.rings == 0 && std::ranges::count(pass_.memory.mappings(), kRingFile, &Mapping::path) != 0;
        return kernel.busy_rings != 0 || has_unseen_ring ? Hidden::InIoUring : Hidden::Nothing;
    }

  private:
    // Limits the words kept that point at no known block, in case a later walk finds one there.
    static constexpr std::size_t kMaxLooseWords = 1 << 20;

    static std::uint64_t hash_of(Word word) { return raw(key_of(key_of(kOtherKey, word.address), word.value)); }

    void add_globals(const Region& region) {
        const Rank rank = rank_of_module(region.root->module);
        if (!has_program_ && !is_library(region.root->module)) {
            thread_locals_ = find_thread_locals(pass_.memory, *region.root, space_.threads);
            has_program_ = true;
        }
        if (file_name(region.root->module).starts_with("ld-")) note_mappings_of_loader(region);
        add_region(region, {}, rank);
    }

    /// The dynamic loader maps a little memory for its records, and for the main thread's thread-locals of libraries.
    void note_mappings_of_loader(const Region& variables) {
        constexpr std::uint64_t kMaxBytes = 1 << 20;
        side_reader_.for_each_window(variables, [&](std::uint64_t /*address*/, Words words) {
            for (const std::uint64_t word : words) {
                const Region* region = find_containing(space_.regions, word);
                if (region != nullptr && size_of(*region) <= kMaxBytes) of_loader_.insert(region);
            }
        });
    }

    void add_stack(const Region& stack) {
        constexpr std::uint64_t kRecentBytes = 1 << 14;
        const bool has_dead_frames = stack.live_start == stack.start;
        add_region(stack, key_of(stack.finding(), stack.root->thread ? stack.end : 0),
                   has_dead_frames ? Rank::Borrowed : Rank::Stack);
        if (!stack.root->thread || has_dead_frames) return;
        const AddressRange recent{std::max(stack.start, stack.live_start - kRecentBytes), stack.live_start};
        for (const std::uint64_t word : side_reader_.read(recent)) {
            if (word != 0 && blocks_.may_point_in(word)) readings_.below_stacks_.push_back(word);
        }
    }

    void add_registers(const ThreadState& thread) {
        const Region* stack = find_containing(space_.regions, thread.stack_pointer.value_or(0));
        const bool has_stack = stack != nullptr && stack->kind == MemoryKind::ThreadStacks;
        std::vector<std::uint64_t> values = thread.registers;
        // A thread may run on a stack that came from malloc.
        if (thread.stack_pointer && stack == nullptr) values.push_back(*thread.stack_pointer);
        add_values(values, {has_stack ? key_of(stack->finding(), stack->end) : key_of(MemoryKind::Held, "registers"),
                            {.place = Root::Place::Stack, .thread = thread.id},
                            Rank::Borrowed});
    }

    [[nodiscard]] Rank rank_of_mapping(const Region& region) const {
        if (region.kind == MemoryKind::Runtime) return Rank::Program;
        if (of_loader_.contains(&region)) return Rank::CLibrary;
        // In a later reading, the mapping may contain blocks that are newer than the last walk.
        return region.root->place == Root::Place::UnreadableHeap || !is_first_ ? Rank::Unsure : Rank::Mapping;
    }

    void add_region(const Region& region, Key key, Rank rank) {
        const Mapping* mapping = pass_.memory.mapping_at(region.start);
        const bool is_swapped = mapping != nullptr && pass_.memory.sizes(*mapping).swapped_bytes != 0;
        if (region.resident_bytes != 0 || is_swapped)
            add_range({region.live_start, region.end}, {key, *region.root, rank});
    }

    void add_range(AddressRange range, Area area) {
        range.start = round_up(range.start, 8);
        area.root.address = range.start;
        area.first_word = readings_.words_.size();
        const auto add = [&](Word word) {
            if (area.rank == Rank::ThreadLocal || find_containing(thread_locals_, word.address) == nullptr) {
                add_word(word, area);
            }
        };
        std::uint64_t last_word = 0;
        reader_.for_each_window(range, [&](std::uint64_t start, Words words) {
            if (words.empty()) return;
            pass_.report("reading roots", start - range.start, size_of(range));
            for (const Pointer pointer : finder_.find(words, std::exchange(last_word, words.back())))
                add({pointer.value, start + 8ULL * pointer.word, pointer.form});
        });
        close(std::move(area));
    }

    void add_values(std::span<const std::uint64_t> values, Area area) {
        area.first_word = readings_.words_.size();
        for (const std::uint64_t value : values) add_word({value, 0, Pointer::Form::Plain}, area);
        close(std::move(area));
    }

    void add_word(Word word, const Area& area) {
        const std::uint64_t address = blocks_.without_tag(word.value);
        const BlockId block = blocks_.find(address);
        if (area.root.place == Root::Place::Global && is_break(word.value, block)) return;
        if (block == kNoBlock) {
            const bool may_be_late = (pass_.memory.is_live() || pass_.is_of_sample) &&
                                     word.form == Pointer::Form::Plain && address == word.value &&
                                     area.rank != Rank::Weak && vacancies_.contain(address);
            if (!may_be_late || loose_words_++ >= kMaxLooseWords) return;
        }
        if (!std::ranges::binary_search(earlier_, hash_of(word))) readings_.words_.push_back(word);
    }

    /// Recognises `__curbrk` and similar variables by their value. They are no roots, but the heap soon grows past the
    /// address that was read.
    [[nodiscard]] bool is_break(std::uint64_t value, BlockId block) const {
        constexpr std::uint64_t kMaxGrowth = 1 << 28;
        if (break_ == 0 || value % system_page_bytes() != 0 || value - break_ >= kMaxGrowth) return false;
        return block == kNoBlock || blocks_.start(block) != value;
    }

    void close(Area area) {
        area.end_word = readings_.words_.size();
        if (area.first_word != area.end_word) readings_.areas_.push_back(std::move(area));
    }

    const Pass& pass_;
    const BlockIndex& blocks_;
    const AddressSpace& space_;
    RootReadings& readings_;
    WordReader reader_;
    WordReader side_reader_{pass_.memory};  // its failed reads do not count as hidden roots
    PointerFinder finder_{blocks_};
    Vacancies vacancies_;
    FlatArray<std::uint64_t> earlier_;  // sorted hashes
    bool is_first_;
    bool has_program_ = false;
    std::vector<ThreadLocals> thread_locals_;
    std::set<const Region*> of_loader_;
    std::uint64_t break_ = 0;
    std::size_t loose_words_ = 0;
};

std::vector<std::uint64_t> RootReadings::values_by_rank() const {
    std::vector<const Area*> areas;
    for (const Area& area : areas_) areas.push_back(&area);
    std::ranges::stable_sort(areas, {}, &Area::rank);
    std::vector<std::uint64_t> values;
    for (const Area* area : areas) {
        for (std::size_t at = area->first_word; at < area->end_word && area->rank < Rank::Weak; at++)
            values.push_back(std::uint64_t{words_[at].value});
    }
    return values;
}

std::size_t RootReadings::read(const Pass& pass, const BlockIndex& blocks, std::span<const AddressRange> unreadable,
                               const AddressSpace& space) {
    first_of_last_reading_ = words_.size();
    const Hidden hidden = Reader(pass, blocks, space, *this).run(unreadable);
    if (hidden_ != Hidden::Nothing) hidden_ = hidden;
    return words_.size() - first_of_last_reading_;
}

}  // namespace heaptap::census
