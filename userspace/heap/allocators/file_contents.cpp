#include "heap/allocators/file_contents.h"

#include <cstring>

namespace heaptap {
namespace {

constexpr std::uint64_t kMaxSearchedBytes = 256 * kMebibyte;
constexpr std::size_t kMaxMatches = 64;
constexpr std::size_t kMaxSymbolLength = 64;
constexpr std::uint64_t kPieceBytes = sizeof(Elf64_Rela) << 14;  // a multiple of the relocation and pointer sizes

AddressRange range_in_file(const Elf64_Phdr& segment) { return {segment.p_vaddr, segment.p_vaddr + segment.p_filesz}; }

std::vector<AddressRange> loaded_ranges(const ElfFile& file, std::uint32_t flag, bool is_set) {
    std::vector<AddressRange> ranges;
    for (const Elf64_Phdr& segment : file.segments()) {
        if (segment.p_type == PT_LOAD && ((segment.p_flags & flag) != 0) == is_set) {
            ranges.push_back(range_in_file(segment));
        }
    }
    return ranges;
}

std::vector<AddressRange> read_only_data(const ElfFile& file) {
    const Elf64_Shdr* section = file.section(".rodata");
    if (section == nullptr) return loaded_ranges(file, PF_W, false);
    return {{section->sh_addr, section->sh_addr + section->sh_size}};
}

/// Calls `visit(address, bytes)` until it returns false. Each piece runs `overlap` bytes into the next.
template <typename Visit>
void for_each_piece(const ElfFile& file, const std::vector<AddressRange>& ranges, std::uint64_t overlap, Visit visit) {
    std::uint64_t searched = 0;
    for (const AddressRange& range : ranges) {
        for (std::uint64_t address = range.start; address < range.end; address += kPieceBytes) {
            const ByteBuffer piece = file.read_loaded(address, std::min(range.end - address, kPieceBytes + overlap));
            if (piece.empty()) break;
            searched += piece.size();
            if (searched > kMaxSearchedBytes || !visit(address, ByteSpan(piece))) return;
        }
    }
}

/// Calls `visit(place, target)` for each pointer that the loader sets to an address within the file.
template <typename Visit>
void for_each_relocated_pointer(const ElfFile& file, Visit visit) {
    const std::uint64_t table = file.dynamic(DT_RELA).value_or(0);
    const AddressRange range{table, table + file.dynamic(DT_RELASZ).value_or(0)};
    for_each_piece(file, {range}, 0, [&](std::uint64_t /*address*/, ByteSpan piece) {
        for (ByteReader reader(piece); !reader.at_end();) {
            const auto relocation = reader.read<Elf64_Rela>();
            if (ELF64_R_TYPE(relocation.r_info) != kRelativeRelocation) continue;
            visit(relocation.r_offset, static_cast<std::uint64_t>(relocation.r_addend));
        }
        return true;
    });
}

template <typename Test>
bool has_symbol(const SymbolTable& table, Test test) {
    for (std::size_t index = 0; index < table.size(); ++index) {
        if (test(table[index])) return true;
    }
    return false;
}

}  // namespace

bool FileContents::has_symbol_ending(std::string_view ending) const {
    const auto is_in = [&](const SymbolTable& table) {
        return has_symbol(
            table, [&](const Elf64_Sym& symbol) { return table.name(symbol, kMaxSymbolLength).ends_with(ending); });
    };
    return is_in(*dynamic_symbols_) || is_in(*full_symbols_);
}

bool FileContents::imports(std::string_view name) const {
    return has_symbol(*dynamic_symbols_, [&](const Elf64_Sym& symbol) {
        return symbol.st_shndx == SHN_UNDEF && dynamic_symbols_->name(symbol, kMaxSymbolLength) == name;
    });
}

std::string_view FileContents::function_name(std::uint64_t address) const {
    std::string_view name;
    for_each_function(*dynamic_symbols_, *full_symbols_, [&](const SymbolTable& table, const Elf64_Sym& symbol) {
        if (symbol.st_value == address && name.empty()) name = table.name(symbol, kMaxSymbolLength);
    });
    return name;
}

std::optional<std::uint64_t> FileContents::function_address(std::string_view name) const {
    std::optional<std::uint64_t> address;
    for_each_function(*dynamic_symbols_, *full_symbols_, [&](const SymbolTable& table, const Elf64_Sym& symbol) {
        if (table.name(symbol, kMaxSymbolLength) == name) address = symbol.st_value;
    });
    return address;
}

bool FileContents::can_map_memory() const {
    return !file_->dynamic(DT_NEEDED) || imports("mmap") || imports("mmap64") || imports("syscall");
}

std::vector<std::uint64_t> FileContents::find_bytes(std::string_view bytes, std::size_t max_count) const {
    std::vector<std::uint64_t> found;
    for_each_piece(*file_, read_only_data(*file_), bytes.size() - 1, [&](std::uint64_t address, ByteSpan piece) {
        for (ByteSpan rest = piece; found.size() < max_count;) {
            const void* match = memmem(rest.data(), rest.size(), bytes.data(), bytes.size());
            if (match == nullptr) return true;
            const auto offset = static_cast<std::size_t>(static_cast<const std::uint8_t*>(match) - piece.data());
            found.push_back(address + offset);
            rest = piece.subspan(offset + 1);
        }
        return false;
    });
    return found;
}

std::vector<std::uint64_t> FileContents::find_string(std::string_view text) const {
    return find_bytes(std::string(text) + '\0', kMaxMatches);
}

bool FileContents::holds_string(std::string_view text) const { return holds_bytes(std::string(text) + '\0'); }

std::vector<std::uint64_t> FileContents::find_pointers_to(const std::vector<std::uint64_t>& targets) const {
    std::vector<std::uint64_t> places;
    const auto consider = [&](std::uint64_t place, std::uint64_t target) {
        if (places.size() < kMaxMatches && std::ranges::count(targets, target) != 0) places.push_back(place);
    };
    for_each_relocated_pointer(*file_, consider);
    if (!places.empty()) return places;
    // In a fixed-address file, or with packed relocations, the pointers are stored in the data itself.
    std::vector<AddressRange> ranges = loaded_ranges(*file_, PF_W, true);
    std::ranges::copy(read_only_data(*file_), std::back_inserter(ranges));
    for_each_piece(*file_, ranges, 0, [&](std::uint64_t address, ByteSpan piece) {
        for (ByteReader reader(piece); !reader.at_end();) {
            const std::uint64_t place = address + reader.position();
            consider(place, reader.read<std::uint64_t>());
        }
        return true;
    });
    return places;
}

std::optional<std::uint64_t> FileContents::pointer_at(std::uint64_t address) const {
    const ByteBuffer bytes = file_->read_loaded(address, sizeof(std::uint64_t));
    auto pointer = ByteReader(bytes).read<std::uint64_t>();
    for_each_relocated_pointer(*file_, [&](std::uint64_t place, std::uint64_t target) {
        if (place == address) pointer = target;
    });
    return pointer != 0 ? std::optional(pointer) : std::nullopt;
}

std::vector<std::int64_t> FileContents::constants_in(std::uint64_t function) const {
    constexpr std::uint64_t kMaxDecodedBytes = 256;
    if (file_->segment_at(function, PF_X) == nullptr) return {};
    const ByteBuffer code = file_->read_loaded(function, kMaxDecodedBytes);
    std::vector<std::int64_t> constants;
    std::size_t offset = 0;
    while (const auto instruction = decode_instruction(ByteSpan(code).subspan(offset), function + offset)) {
        if (instruction->constant) constants.push_back(*instruction->constant);
        offset += instruction->length;
    }
    return constants;
}

std::vector<DirectCall> FileContents::find_calls_to(const std::set<std::uint64_t>& targets) const {
    constexpr std::size_t kMaxCalls = 100'000;
    std::vector<DirectCall> calls;
    for_each_piece(*file_, loaded_ranges(*file_, PF_X, true), kMaxInstructionBytes,
                   [&](std::uint64_t address, ByteSpan piece) {
                       std::ranges::copy(find_direct_calls(piece, address, targets), std::back_inserter(calls));
                       return calls.size() < kMaxCalls;
                   });
    return calls;
}

}  // namespace heaptap
