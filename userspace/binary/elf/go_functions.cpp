// The layout is that of pcHeader, functab, _func and moduledata in Go's src/runtime/symtab.go and runtime2.go.
#include "binary/elf/go_functions.h"

namespace heaptap {
namespace {

struct GoHeader {
    std::uint32_t magic;
    std::uint16_t zero;
    std::uint8_t instruction_bytes;
    std::uint8_t pointer_bytes;
    std::uint64_t functions;
    std::uint64_t files;
    std::uint64_t text;  // 0 from Go 1.26
    std::uint64_t names_at;
    std::uint64_t files_of_units_at;
    std::uint64_t file_names_at;
    std::uint64_t values_at;
    std::uint64_t functions_at;

    [[nodiscard]] bool is_known() const {
        return (magic == 0xfffffff0 || magic == 0xfffffff1) && zero == 0 && pointer_bytes == 8 &&
               instruction_bytes != 0;
    }
};

// Indices of 32-bit words in a function's record.
enum GoRecordWord : std::uint8_t {
    kGoName = 1,
    kGoFileTable = 5,
    kGoLineTable = 6,
    kGoTableCount = 7,
    kGoUnit = 8,
    kGoFirstTable = 11
};
// Indices of 64-bit words in moduledata.
constexpr std::uint64_t kGoTextWord = 22;
constexpr std::uint64_t kGoDataWord = 40;
constexpr std::size_t kMaxGoText = 4096;

ByteSpan from_offset(ByteSpan bytes, std::uint64_t offset) { return bytes.subspan(std::min(offset, bytes.size())); }

template <typename Value>
Value item_of(ByteSpan bytes, std::uint64_t index) {
    return ByteReader(from_offset(bytes, index * sizeof(Value))).read<Value>();
}

/// An external linker may put the table among other data.
std::optional<std::uint64_t> find_go_header(const ElfFile& file) {
    for (const char* name : {".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"}) {
        const Elf64_Shdr* section = file.section(name);
        const ByteSpan bytes = section != nullptr ? file.bytes(section->sh_offset, section->sh_size) : ByteSpan();
        for (std::uint64_t at = 0; at < bytes.size(); at += 8) {
            if (item_of<GoHeader>(bytes.subspan(at), 0).is_known()) return section->sh_addr + at;
        }
    }
    return std::nullopt;
}

/// moduledata begins with the addresses of the table's header and of its names.
ByteSpan find_go_module(const ElfFile& file, std::uint64_t header, std::uint64_t names) {
    for (const char* name : {".go.module", ".noptrdata"}) {
        const Elf64_Shdr* section = file.section(name);
        ByteSpan rest = section != nullptr ? file.bytes(section->sh_offset, section->sh_size) : ByteSpan();
        for (; !rest.empty(); rest = from_offset(rest, 8)) {
            if (item_of<std::uint64_t>(rest, 0) == header && item_of<std::uint64_t>(rest, 1) == names) return rest;
        }
    }
    return {};
}

}  // namespace

GoFunctions::GoFunctions(const ElfFile& file) {
    const auto address = file.is_go() ? find_go_header(file) : std::nullopt;
    if (!address) return;
    const ByteSpan all = file.loaded_bytes(*address, UINT64_MAX);
    const auto header = item_of<GoHeader>(all, 0);
    is_before_1_20_ = header.magic == 0xfffffff0;
    const ByteSpan module = find_go_module(file, *address, *address + header.names_at);
    text_ = header.text != 0 ? header.text : item_of<std::uint64_t>(module, kGoTextWord);
    function_data_ =
        file.loaded_bytes(item_of<std::uint64_t>(module, kGoDataWord - (is_before_1_20_ ? 2 : 0)), UINT64_MAX);
    instruction_bytes_ = header.instruction_bytes;
    names_ = from_offset(all, header.names_at);
    files_of_units_ = from_offset(all, header.files_of_units_at);
    file_names_ = from_offset(all, header.file_names_at);
    values_ = from_offset(all, header.values_at);
    functions_ = from_offset(all, header.functions_at);
    if (text_ != 0) count_ = std::min(header.functions, functions_.size() / 8);
}

// Entries are pairs of a function's start and the offset of its record. A final start marks the last function's end.
GoFunctions::Function GoFunctions::operator[](std::size_t index) const {
    const auto word = [&](std::size_t place) { return item_of<std::uint32_t>(functions_, 2 * index + place); };
    const ByteSpan record = from_offset(functions_, word(1));
    return {{text_ + word(0), text_ + word(2)},
            text_at(names_, item_of<std::uint32_t>(record, kGoName), kMaxGoText),
            record};
}

std::optional<GoFunctions::Function> GoFunctions::find(std::uint64_t address) const {
    for (std::size_t low = 0, high = count_; low < high;) {
        const std::size_t middle = (low + high) / 2;
        const Function function = (*this)[middle];
        if (function.contains(address)) return function;
        if (address < function.start) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return std::nullopt;
}

// A pc-value table: pairs of a delta to the value, which starts at -1, and the length of the code with that value.
std::optional<std::uint32_t> GoFunctions::value_at(std::uint32_t table, std::uint64_t offset) const {
    ByteReader reader(from_offset(values_, table));
    std::uint32_t value = UINT32_MAX;
    for (std::uint64_t end = 0; table != 0 && !reader.at_end();) {
        const auto change = static_cast<std::uint32_t>(reader.unsigned_leb());
        if (change == 0 && end != 0) break;
        value += change >> 1U ^ -(change & 1U);
        end += reader.unsigned_leb() * instruction_bytes_;
        if (offset < end) return value;
    }
    return std::nullopt;
}

GoFunctions::Call GoFunctions::call_at(const Function& function, std::uint64_t offset, std::string_view name) const {
    const auto word = [&](GoRecordWord place) { return item_of<std::uint32_t>(function.record, place); };
    const auto file = value_at(word(kGoFileTable), offset);
    const auto line = value_at(word(kGoLineTable), offset);
    if (!file || !line) return {name};
    const auto path = item_of<std::uint32_t>(files_of_units_, std::uint64_t{word(kGoUnit)} + *file);
    return {name, text_at(file_names_, path, kMaxGoText), *line};
}

// The record ends with the offsets of its pcdata tables, then of its funcdata. The third table gives an index into the
// fourth funcdata, the inline tree. An entry there has the inlined function's name, and a pc at its call site.
std::vector<GoFunctions::Call> GoFunctions::calls_at(const Function& function, std::uint64_t address) const {
    constexpr std::size_t kMaxInlined = 63;
    const auto word = [&](std::uint64_t place) { return item_of<std::uint32_t>(function.record, place); };
    const std::uint64_t tables = kGoFirstTable - (is_before_1_20_ ? 1 : 0);
    const bool has_tree = word(kGoTableCount) > 2 && word(tables - 1) >> 24U > 3;
    const ByteSpan tree = has_tree ? from_offset(function_data_, word(tables + word(kGoTableCount) + 3)) : ByteSpan();
    std::vector<Call> calls;
    std::uint64_t offset = address - function.start;
    while (!tree.empty() && calls.size() < kMaxInlined) {
        const std::uint64_t entry = value_at(word(tables + 2), offset).value_or(UINT32_MAX);
        if (entry == UINT32_MAX) break;
        const std::uint64_t name = is_before_1_20_ ? 5 * entry + 3 : 4 * entry + 1;
        calls.push_back(call_at(function, offset, text_at(names_, item_of<std::uint32_t>(tree, name), kMaxGoText)));
        offset = item_of<std::uint32_t>(tree, name + 1);
    }
    calls.push_back(call_at(function, offset, function.name));
    return calls;
}

}  // namespace heaptap
