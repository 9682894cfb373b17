#include "heap/looks/helper/root_namer.h"

#include <fmt/core.h>

#include "binary/symbols/demangle.h"
#include "binary/unwind/step.h"
#include "system/arch/cpu.h"
#include "system/process/modules.h"

// step.h leaves `stack_memory` undefined. Here it is a MemoryReader, so the stack may be at any address.
static bool read_stack_word(stack_memory* memory, __u64 address, __u64* word) {
    const auto value = reinterpret_cast<heaptap::MemoryReader*>(memory)->value_at<__u64>(address);
    *word = value.value_or(0);
    return value.has_value();
}

namespace heaptap::looks {
namespace {

/// Naming a frame or a type means reading a whole file's unwind tables or DWARF. Smaller findings are not worth that.
constexpr Bytes kMinBytesForDetail = 256 << 10;

/// Pointers in the C library's frames belong to its callers: they are saved registers or arguments.
bool is_c_library(std::string_view name) {
    return std::ranges::any_of(std::array{"libc.so", "libc-2.", "libpthread", "ld-musl-"},
                               [&](const char* prefix) { return name.starts_with(prefix); });
}

/// Drops compilers' suffixes: `name.0` on a function's static variable, and `name.lto_priv.0` on one that LTO moved.
std::string variable_name(std::string_view symbol) {
    const bool is_rust = symbol.find("..") != std::string_view::npos || symbol.find('$') != std::string_view::npos;
    const std::size_t suffix = is_rust ? symbol.rfind(".llvm.") : symbol.find('.', 1);
    const bool is_clangs_static = suffix != std::string_view::npos && !symbol.starts_with("_Z") &&
                                  std::isdigit(static_cast<unsigned char>(symbol.back())) == 0;
    std::string name = demangle(is_clangs_static ? symbol : symbol.substr(0, suffix));
    constexpr std::string_view kAbiTag = "[abi:cxx11]";  // on every variable whose type holds a std::string
    if (name.ends_with(kAbiTag)) name.resize(name.size() - kAbiTag.size());
    return name;
}

}  // namespace

// .bss extends past the file's last page, into the anonymous mapping that follows it.
RootNamer::Loaded RootNamer::loaded_at(std::uint64_t address) {
    constexpr int kMaxSteps = 16;
    const Mapping* mapping = memory_.mapping_at(address);
    for (int step = 0; mapping != nullptr && mapping->inode == 0 && step < kMaxSteps; step++) {
        mapping = memory_.mapping_at(mapping->start - 1);
    }
    if (mapping == nullptr || mapping->inode == 0) return {};
    // In a small file, later segments may start in the first page too.
    const Mapping* first = nullptr;
    const Mapping* const lowest = memory_.mappings().data();
    for (const Mapping* each = mapping; mapping - each < kMaxSteps; each--) {
        if (each->inode == mapping->inode && each->file_offset == 0) first = each;
        if (each == lowest || (first != nullptr && first != each)) break;
    }
    Program* program = first == nullptr ? nullptr : programs_.find(*first);
    return program == nullptr ? Loaded() : Loaded{program, first->start - program->base()};
}

std::optional<AddressRange> RootNamer::variable_at(std::uint64_t address) {
    const std::scoped_lock lock(mutex_);
    const auto [program, bias] = loaded_at(address);
    const Program::Variable* variable = program == nullptr ? nullptr : program->variable_at(address - bias);
    if (variable == nullptr) return std::nullopt;
    return AddressRange{variable->start + bias, variable->end + bias};
}

std::string RootNamer::name_global(const census::Root& root) {
    const auto [program, bias] = loaded_at(root.address);
    if (program == nullptr) return fmt::format("{}+{:#x}", file_name(root.module), root.module_offset);
    const Program::Variable* variable = program->variable_at(root.address - bias);
    if (variable == nullptr) return fmt::format("{}+{:#x}", file_name(root.module), root.address - bias);
    return variable_name(variable->symbol);
}

std::optional<std::string> RootNamer::owner_of_slot(const ThreadState& thread, std::uint64_t address) {
    if (!thread.stack_pointer || !thread.instruction_pointer || address < *thread.stack_pointer) return std::nullopt;
    unwind_cursor cursor{};
    cursor.pc = *thread.instruction_pointer;
    cursor.sp = *thread.stack_pointer;
    cursor.bp = memory_.is_live() ? 0 : thread.registers.at(kCoreFramePointer);
    if (!memory_.is_live() && kCoreLinkRegister < thread.registers.size())
        cursor.link = thread.registers[kCoreLinkRegister];
    cursor.interrupted = 1;
    for (int depth = 0; depth < MAX_FRAMES; depth++) {
        const std::uint64_t code = cursor_code_address(&cursor);
        const auto [program, bias] = loaded_at(code);
        const Mapping* mapping = memory_.mapping_at(code);
        if (program == nullptr || mapping->inode == 0) break;
        const unwind_rule rule = program->rule_at(code - mapping->start + mapping->file_offset);
        if (unwind_step(&cursor, rule, reinterpret_cast<stack_memory*>(&memory_)) != STACK_CONTINUES) break;
        if (address < cursor.sp && !is_c_library(file_name(mapping->path))) return program->function_at(code - bias);
    }
    return std::nullopt;
}

const ThreadState* RootNamer::thread_of(const census::Root& root) {
    if (!threads_) threads_ = memory_.threads();
    const auto thread = std::ranges::find(*threads_, root.thread, &ThreadState::id);
    return thread == threads_->end() ? nullptr : &*thread;
}

std::string RootNamer::name_thread(const census::Root& root, Pid process) {
    if (root.thread == process) return "the main thread";
    const ThreadState* thread = thread_of(root);
    if (thread == nullptr) return "a thread";
    return "thread " + (thread->name.empty() ? std::to_string(raw(thread->id)) : thread->name);
}

std::string RootNamer::name_thread_local(const census::Root& root, Pid process) {
    const auto mapping = std::ranges::find(memory_.mappings(), root.module, &Mapping::path);
    const Program* program = mapping == memory_.mappings().end() ? nullptr : programs_.find(*mapping);
    const Program::Variable* variable = program == nullptr ? nullptr : program->thread_variable_at(root.module_offset);
    return variable != nullptr ? variable_name(variable->symbol)
                               : "a thread-local variable of " + name_thread(root, process);
}

std::string RootNamer::name_stack(const census::Root& root, Pid process, bool with_frame) {
    const std::string whose = name_thread(root, process);
    if (root.address == 0) return "a register of " + whose;
    const std::string stack = "the stack of " + whose;
    const ThreadState* thread = thread_of(root);
    const auto function = thread != nullptr && with_frame ? owner_of_slot(*thread, root.address) : std::nullopt;
    return function ? fmt::format("{} on {}", *function, stack) : stack;
}

std::string RootNamer::name_of(const census::Root& root, Pid process, bool with_frame) {
    switch (root.place) {
        case census::Root::Place::Global:
            return name_global(root);
        case census::Root::Place::ThreadLocal:
            return name_thread_local(root, process);
        case census::Root::Place::Stack:
            return name_stack(root, process, with_frame);
        case census::Root::Place::Mapping:
            return root.module.empty() ? "anonymous memory" : root.module;
        case census::Root::Place::Kernel:
            return "the kernel (epoll or io_uring)";
        case census::Root::Place::Collector:
            return root.name;
        case census::Root::Place::Unsampled:
            return std::string(hiding_place(Hidden::OutsideSample));
        case census::Root::Place::UnreadableHeap:
            break;
    }
    return "an unreadable part of the heap";
}

void RootNamer::name_roots(Look& look) {
    std::map<std::uint64_t, std::string> names;  // by address, so that a finding and its holders agree
    const auto name = [&](std::optional<census::Root>& root, Bytes bytes) {
        if (!root) return;
        const auto [entry, is_new] = names.try_emplace(root->address);
        if (is_new || root->address == 0)
            entry->second = name_of(*root, look.subject.pid, root->address != 0 && bytes >= kMinBytesForDetail);
        root->name = entry->second;
    };
    for (census::Finding& finding : look.result.findings) name(finding.root, finding.bytes);
    for (census::Holder& holder : look.result.holders) name(holder.root, holder.total.bytes);
    for (census::Finding& finding : look.result.findings) {
        for (census::Root& other : finding.other_roots) other.name = name_of(other, look.subject.pid, false);
    }
}

void RootNamer::carry_types(const Look& look, const census::Finding& finding, DeclaredTypes& declared) {
    const std::vector<census::Holder>& holders = look.result.holders;
    const auto [program, bias] = loaded_at(finding.root->address);
    const Program::Variable* variable =
        program == nullptr ? nullptr : program->variable_at(finding.root->address - bias);
    if (variable == nullptr || !holders[*finding.holder].parent) return;
    DwarfTypes& types = program->types();
    std::map<std::uint32_t, DwarfTypes::Contents> typed;
    const auto follow = [&](const DwarfTypes::Contents& from, std::uint64_t offset, std::uint32_t index) {
        const census::Amount& own = holders[index].own;
        const auto contents =
            own.blocks == 0 ? std::nullopt : types.pointee(from, offset, own.blocks, own.bytes / own.blocks);
        if (!contents) return;
        typed.emplace(index, *contents);
        // A type from a vtable wins: the declared type may be a base class.
        if (!holders[index].name.is_type() && !contents->name.empty()) declared[index] = contents->name;
    };
    std::uint32_t first = *finding.holder;
    while (holders[*holders[first].parent].parent) first = *holders[first].parent;
    if (const auto root = types.variable(variable->start))
        follow(*root, finding.root->address - bias - variable->start, first);
    for (std::uint32_t index = first + 1; index < holders.size() && !typed.empty(); index++) {
        const census::Holder& holder = holders[index];
        const auto parent = holder.parent && holder.offset ? typed.find(*holder.parent) : typed.end();
        if (parent != typed.end()) follow(parent->second, *holder.offset, index);
    }
}

void RootNamer::name_holders(Look& look) {
    DeclaredTypes declared;
    try {
        for (const census::Finding& finding : look.result.findings) {
            const bool is_global = finding.root && finding.root->place == census::Root::Place::Global;
            if (is_global && finding.holder && finding.bytes >= kMinBytesForDetail)
                carry_types(look, finding, declared);
        }
    } catch (const std::bad_alloc&) {
        look.result.caveats.emplace_back(
            "Its DWARF is too large to read, so some blocks go by their size, not their type.");
    }
    apply_declared_types(declared, look.result);
}

}  // namespace heaptap::looks
