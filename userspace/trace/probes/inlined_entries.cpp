#include "trace/probes/inlined_entries.h"

#include <map>

#include "trace/probes/control_flow.h"
#include "trace/probes/inlined_free.h"
#include "trace/probes/probe_site.h"

namespace heaptap {
namespace {

constexpr std::uint64_t kMaxInlinedEntryBytes = 512;
constexpr std::uint64_t kMaxCallerBytes = 300'000;  // in total, to leave most of MachineCode's space for the entries

/// A function to which a small entry jumps.
struct SlowPathCode {
    AllocatorEntry entry;
    Signature signature;  // with the arguments as they arrive at the slow path
    bool has_fast_path;   // the entry can return without going there
};

void add_slow_paths(MachineCode& code, const AllocatorEntry& entry, const AddressSet& entries,
                    std::map<std::uint64_t, SlowPathCode>& slow_paths) {
    const AddressRange* function = code.function_at(entry.address);
    if (function == nullptr || function->end - function->start > kMaxInlinedEntryBytes) return;
    const std::vector<const Instruction*> body = instructions_in(code, *function);
    const auto has = [&](Instruction::Flow flow) { return std::ranges::count(body, flow, &Instruction::flow) != 0; };
    if (has(Instruction::Flow::Call)) return;
    for (const auto& [target, signature] : find_tail_calls(code, entry.address, entry.signature)) {
        if (entries.contains(target)) continue;
        slow_paths.emplace(target, SlowPathCode{entry, signature, has(Instruction::Flow::Return)});
    }
}

class CopyFinder {
  public:
    CopyFinder(MachineCode& code, const FileContents& contents) : code_(&code), contents_(&contents) {}

    void add_caller(const AddressRange& caller, std::uint64_t target, const SlowPathCode& slow) {
        // With no fast path, every copy ends up in the slow one.
        if (!slow.has_fast_path)
            return add({.address = target, .signature = slow.signature}, slow, "the slow path of ");
        caller_bytes_ += caller.end - caller.start;
        const bool followed =
            caller_bytes_ <= kMaxCallerBytes &&
            (slow.signature.operation == Operation::Free ? add_frees(caller, target, slow) : add_wrapper(caller, slow));
        if (!followed) add({.address = slow.entry.address, .cannot_be_probed = true}, slow, "inlined copies of ");
    }

    std::vector<AllocatorEntry> take() { return std::move(copies_); }

  private:
    void add(AllocatorEntry copy, const SlowPathCode& slow, std::string_view label) {
        copy.allocator = slow.entry.allocator;
        copy.prefix = slow.entry.prefix;
        if (copy.symbol.empty()) copy.symbol = std::string(label) + slow.entry.symbol;
        if (addresses_.insert(copy.address).second) copies_.push_back(std::move(copy));
    }

    bool add_frees(const AddressRange& caller, std::uint64_t target, const SlowPathCode& slow) {
        if (!slow.signature.pointer) return false;
        const auto sites = find_inlined_frees(*code_, caller, target, register_of(*slow.signature.pointer));
        for (const Placement& site : sites) {
            add({.address = site.instruction->address, .signature = kFrees, .inlined_pointer = site.pointer}, slow,
                "inlined ");
        }
        return !sites.empty();
    }

    // The end of an inlined malloc cannot be found, so probe only callers that are known to return the block.
    bool add_wrapper(const AddressRange& caller, const SlowPathCode& slow) {
        const std::string_view name = contents_->function_name(caller.start);
        const std::string whole(name.substr(0, name.find(".cold")));
        for (const EntryPoints& group : slow.entry.allocator->wrappers) {
            if (std::ranges::count(group.names, whole) == 0) continue;
            const auto address = name == whole ? caller.start : contents_->function_address(whole);
            if (address)
                add({.symbol = whole, .address = *address, .signature = group.signature, .leaf = true}, slow, "");
            return address.has_value();
        }
        return false;
    }

    MachineCode* code_;
    const FileContents* contents_;
    std::uint64_t caller_bytes_ = 0;
    AddressSet addresses_;
    std::vector<AllocatorEntry> copies_;
};

}  // namespace

void add_inlined_entries(MachineCode& code, const FileContents& contents, FoundAllocators& found) {
    AddressSet own_code;
    for (const AllocatorEntry& entry : found.entries) own_code.insert(entry.address);
    std::map<std::uint64_t, SlowPathCode> slow_paths;
    for (const AllocatorEntry& entry : found.entries) {
        if (entry.allocator->may_be_inlined && !entry.is_operator) add_slow_paths(code, entry, own_code, slow_paths);
    }
    if (slow_paths.empty()) return;
    for (const AllocatorEntry& entry : found.entries) own_code.merge(explore(code, entry.address).destinations);

    AddressSet targets;
    for (const auto& [target, slow] : slow_paths) targets.insert(target);
    CopyFinder finder(code, contents);
    std::set<std::pair<std::uint64_t, std::uint64_t>> seen;
    for (const auto& [address, target] : contents.find_calls_to(targets)) {
        const AddressRange* caller = code.function_at(address);
        if (caller == nullptr || own_code.contains(caller->start) || !seen.emplace(caller->start, target).second)
            continue;
        finder.add_caller(*caller, target, slow_paths.at(target));
    }
    const std::vector<AllocatorEntry> copies = finder.take();
    found.entries.insert(found.entries.begin(), copies.begin(), copies.end());
}

}  // namespace heaptap
