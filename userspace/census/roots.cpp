#include "census/roots.h"

#include "census/word_reader.h"

namespace heaptap::census {
namespace {

constexpr std::size_t kMaxVariables = 1 << 16;

class RootFinder {
  public:
    RootFinder(const Pass& pass, const BlockIndex& blocks, GuessedVariables& guessed, Roots& roots)
        : pass_(pass),
          blocks_(blocks),
          guessed_(guessed),
          roots_(roots),
          reader_(pass.memory),
          globals_reader_(pass.memory, pass.heads) {}

    void add_globals(const Tract& tract) {
        for_each_pointer(globals_reader_, tract, [&](std::uint64_t address, Edge edge) {
            if (!variable_.contains(address)) enter_variable(tract, address, edge);
            add_word(address, edge);
            last_ = {address, blocks_.size(edge.target()).group};
        });
    }

    void add_whole(AddressRange range, Key key, Root root) {
        bool is_open = false;
        root.address = range.start;
        for_each_pointer(reader_, range, [&](std::uint64_t address, Edge edge) {
            if (!std::exchange(is_open, true)) open(key, root);
            add_word(address, edge);
        });
    }

    void add_values(std::span<const std::uint64_t> values, Key key, const Root& root) {
        open(key, root);
        for (const std::uint64_t value : values) {
            const BlockId block = blocks_.find(blocks_.without_tag(value));
            if (block != kNoBlock) add_word(root.address, edge_to(blocks_, block, value));
        }
    }

    void add_dead_stack(const Tract& stack) {
        constexpr std::uint64_t kRecentBytes = 1 << 14;
        for_each_pointer(reader_, {std::max(stack.start, stack.live_start - kRecentBytes), stack.live_start},
                         [&](std::uint64_t /*address*/, Edge edge) { roots_.once_on_stack.push_back(edge.target()); });
    }

  private:
    template <typename Visit>
    void for_each_pointer(WordReader& reader, AddressRange range, const Visit& visit) {
        reader.for_each_window({round_up(range.start, 8), range.end}, [&](std::uint64_t start, Words words) {
            pass_.report("reading roots", start - range.start, size_of(range));
            for (std::size_t at = 0; at < words.size(); at++) {
                if (!blocks_.may_point_in(words[at])) continue;
                const BlockId block = blocks_.find(blocks_.without_tag(words[at]));
                if (block != kNoBlock) visit(start + 8 * at, edge_to(blocks_, block, words[at]));
            }
        });
    }

    void open(Key key, const Root& root) {
        roots_.sets.push_back({key, root, roots_.words.size(), roots_.words.size()});
    }

    void add_word(std::uint64_t address, Edge edge) {
        RootSet& set = roots_.sets.back();
        roots_.words.push_back({static_cast<std::uint32_t>((address - set.root.address) / 8), edge});
        set.end_word++;
    }

    /// Without a symbol, words make one variable if they are as close as the fields of a container, or could be of an
    /// array. A guess is kept, since which words are null changes between looks.
    AddressRange guess_variable(std::uint64_t address, Edge edge) {
        constexpr std::uint64_t kFieldGap = 16;
        constexpr std::uint64_t kElementGap = 1024;
        const auto after = guessed_.upper_bound(address);
        if (after != guessed_.begin()) {
            auto& [start, end] = *std::prev(after);
            const bool is_alike = last_.group == blocks_.size(edge.target()).group;
            const bool follows =
                start == variable_.start && address - last_.address <= (is_alike ? kElementGap : kFieldGap);
            if (follows || guessed_.size() >= kMaxVariables) end = std::max(end, address + 8);
            if (address < end) return {start, end};
        }
        guessed_.emplace(address, address + 8);
        return {address, address + 8};
    }

    void enter_variable(const Tract& tract, std::uint64_t address, Edge edge) {
        const auto known = pass_.request.variable_at ? pass_.request.variable_at(address) : std::nullopt;
        const AddressRange variable = known && known->contains(address) ? *known : guess_variable(address, edge);
        if (std::exchange(variable_, variable).start == variable.start) return;
        Root root = *tract.root;
        root.module_offset += address - root.address;
        root.address = address;
        open(key_of(key_of(Kind::Held, "global"), variable.start), root);
    }

    const Pass& pass_;
    const BlockIndex& blocks_;
    GuessedVariables& guessed_;
    Roots& roots_;
    WordReader reader_;
    WordReader globals_reader_;
    AddressRange variable_;
    struct {
        std::uint64_t address = 0;
        GroupId group{};
    } last_;
};

}  // namespace

void find_roots(const Pass& pass, const BlockIndex& blocks, std::span<const AddressRange> unreadable,
                const Territory& territory, GuessedVariables& guessed, Roots& roots) {
    RootFinder finder(pass, blocks, guessed, roots);
    for (const Tract& tract : territory.tracts) {
        if (!tract.root || tract.resident_bytes == 0 || tract.root->place != Root::Place::Global) continue;
        finder.add_globals(tract);
    }
    for (const Tract& tract : territory.tracts) {
        if (!tract.root || tract.resident_bytes == 0 || tract.root->place == Root::Place::Global) continue;
        const Key key = key_of(tract.finding(), tract.root->thread ? tract.end : 0);
        finder.add_whole({tract.live_start, tract.end}, key, *tract.root);
        if (tract.root->thread) finder.add_dead_stack(tract);
    }
    for (const AddressRange range : unreadable) {
        finder.add_whole(range, key_of(Kind::Held, "unreadable"), {.place = Root::Place::UnreadableHeap});
    }
    for (const ThreadState& thread : territory.threads) {
        const Tract* stack = find_containing(territory.tracts, thread.stack_pointer.value_or(0));
        const bool has_stack = stack != nullptr && stack->kind == Kind::ThreadStacks;
        finder.add_values(thread.registers,
                          has_stack ? key_of(stack->finding(), stack->end) : key_of(Kind::Held, "registers"),
                          {.place = Root::Place::Stack, .thread = thread.id});
        // A thread may run on a stack that came from malloc.
        if (thread.stack_pointer && stack == nullptr) {
            finder.add_values({&*thread.stack_pointer, 1}, key_of(Kind::Held, "registers"),
                              {.place = Root::Place::Stack, .thread = thread.id});
        }
    }
    finder.add_values(pass.memory.kernel_words(), key_of(Kind::Held, "kernel"), {.place = Root::Place::Kernel});
    std::ranges::sort(roots.once_on_stack);
}

}  // namespace heaptap::census
