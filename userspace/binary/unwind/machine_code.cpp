#include "binary/unwind/machine_code.h"

#include "binary/unwind/call_frames.h"

namespace heaptap {
namespace {

constexpr std::size_t kMaxInstructions = 200'000;
constexpr std::uint64_t kMaxRelocationBytes = 32 * kMebibyte;
constexpr std::size_t kMaxSlots = 200'000;
constexpr std::uint64_t kWindowBytes = 4096;
constexpr std::size_t kMaxImportNameLength = 64;

}  // namespace

MachineCode::MachineCode(const ElfFile& file, const SymbolTable& dynamic_symbols, const SymbolTable& full_symbols)
    : file_(&file), described_(CallFrames(file).ranges()) {
    for_each_function(dynamic_symbols, full_symbols, [&](const SymbolTable& /*table*/, const Elf64_Sym& symbol) {
        if (symbol.st_size != 0) named_.push_back(range_of(symbol));
    });
    sort_by_start(named_);
    read_slots(dynamic_symbols, DT_JMPREL, DT_PLTRELSZ);
    read_slots(dynamic_symbols, DT_RELA, DT_RELASZ);
}

void MachineCode::read_slots(const SymbolTable& symbols, std::int64_t table_tag, std::int64_t size_tag) {
    const auto address = file_->dynamic(table_tag);
    if (!address) return;
    const ByteBuffer table =
        file_->read_loaded(*address, std::min(file_->dynamic(size_tag).value_or(0), kMaxRelocationBytes));
    for (ByteReader reader(table); !reader.at_end() && slots_.size() + imports_.size() < kMaxSlots;) {
        const auto relocation = reader.read<Elf64_Rela>();
        if (!fills_got_slot(ELF64_R_TYPE(relocation.r_info))) continue;
        const Elf64_Sym symbol = symbols[ELF64_R_SYM(relocation.r_info)];
        if (is_defined_function(symbol)) slots_.emplace(relocation.r_offset, symbol.st_value);
        if (symbol.st_shndx == SHN_UNDEF) {
            imports_.emplace(relocation.r_offset, symbols.name(symbol, kMaxImportNameLength));
        }
    }
}

const Instruction* MachineCode::at(std::uint64_t address) {
    auto found = decoded_.find(address);
    if (found == decoded_.end()) {
        if (decoded_.size() >= kMaxInstructions || file_->segment_at(address, PF_X) == nullptr) return nullptr;
        if (address < window_address_ || address - window_address_ + kMaxInstructionBytes > window_.size()) {
            window_address_ = address;
            window_ = file_->read_loaded(address, kWindowBytes);
        }
        const std::uint64_t skipped = std::min(address - window_address_, window_.size());
        found = decoded_.emplace(address, decode_instruction(ByteSpan(window_).subspan(skipped), address)).first;
    }
    return found->second ? &*found->second : nullptr;
}

const AddressRange* MachineCode::function_at(std::uint64_t address) const {
    const AddressRange* range = find_containing(described_, address);
    return range != nullptr ? range : find_containing(named_, address);
}

// A PLT entry is a jump through a GOT slot, perhaps after a landing pad (endbr64 or bti).
std::optional<std::uint64_t> MachineCode::slot_used_by(const Instruction& instruction) {
    if (!instruction.target) return instruction.slot;
    const Instruction* stub = at(*instruction.target);
    if (stub != nullptr && stub->landing_mark) stub = at(stub->next());
    return stub != nullptr && stub->flow == Instruction::Flow::Jump ? stub->slot : std::nullopt;
}

std::optional<std::uint64_t> MachineCode::destination(const Instruction& instruction) {
    const auto slot = slot_used_by(instruction);
    if (!slot) return instruction.target;
    const auto found = slots_.find(*slot);
    return found == slots_.end() ? std::nullopt : std::optional(found->second);
}

bool MachineCode::leaves_file(const Instruction& jump) { return slot_used_by(jump) && !destination(jump); }

std::string_view MachineCode::imported_name(const Instruction& instruction) {
    const auto slot = slot_used_by(instruction);
    const auto found = slot ? imports_.find(*slot) : imports_.end();
    return found == imports_.end() ? std::string_view() : found->second;
}

std::uint64_t MachineCode::file_offset(const Instruction& instruction) const {
    const Elf64_Phdr* code = file_->segment_at(instruction.address, PF_X);
    return code->p_offset + (instruction.address - code->p_vaddr);
}

}  // namespace heaptap
