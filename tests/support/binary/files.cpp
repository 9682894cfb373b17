#include "support/binary/files.h"

#include <fcntl.h>

#include <sstream>

#include "base/error.h"
#include "binary/elf/symbol_table.h"

namespace heaptap::test {

std::string system_library(std::string_view name) { return std::string(SYSTEM_LIBRARIES "/").append(name); }

File open_elf(const std::string& path) {
    return std::make_shared<const ElfFile>(Fd(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)), path);
}

Fd open_folder(const std::string& path) { return Fd(open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)); }

std::string output_of(const Arguments& command, const std::string& folder) {
    const Outcome outcome = run(command, folder);
    if (outcome.status != 0) throw Error("{} failed: {}", command[0], outcome.err);
    return outcome.out;
}

File assemble(const std::string& source, const Arguments& options) {
    const TemporaryFolder folder;
    write_text(folder / "source.s", R"(
        .macro function name; .text; .globl \name; .type \name, @function; \name:
        .endm
        .macro end name; .size \name, . - \name
        .endm
        .text
    )" + source + "\n");
    Arguments command = {"gcc", "-shared", "-nostdlib", "-Wl,-z,noexecstack", "source.s", "-o", "library.so"};
    command.insert(command.end(), options.begin(), options.end());
    output_of(command, folder.path());
    return open_elf(folder / "library.so");
}

Elf64_Sym symbol_named(const ElfFile& file, std::string_view name) {
    for (const auto read : {SymbolTable::read_dynamic, SymbolTable::read_full}) {
        const SymbolTable table = read(file);
        for (std::size_t index = 0; index < table.size(); ++index) {
            if (table[index].st_shndx != SHN_UNDEF && table.name(table[index], 1024) == name) return table[index];
        }
    }
    throw Error("{} does not define {}", file.path(), name);
}

std::uint64_t offset_of(const ElfFile& file, std::uint64_t address) {
    const Elf64_Phdr* segment = file.segment_at(address);
    if (segment == nullptr) throw Error("{} loads nothing at {:#x}", file.path(), address);
    return address - segment->p_vaddr + segment->p_offset;
}

std::uint64_t offset_of(const ElfFile& file, std::string_view symbol) {
    return offset_of(file, symbol_named(file, symbol).st_value);
}

File edited(const std::string& path, const std::function<void(std::string&)>& edit) {
    std::string bytes = read_text(path);
    edit(bytes);
    const TemporaryFolder folder;
    write_text(folder / "edited", bytes);
    return open_elf(folder / "edited");
}

File without_sections(const std::string& path) {
    return edited(path, [](std::string& bytes) {
        overwrite(bytes, offsetof(Elf64_Ehdr, e_shoff), Elf64_Off{0});
        overwrite(bytes, offsetof(Elf64_Ehdr, e_shnum), Elf64_Half{0});
    });
}

std::string doubling_type(int levels) {
    constexpr std::string_view kDigits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    std::string type = "1AI";
    for (int level = 0; level < levels; ++level) type += "S_I";
    type += "iiE";
    for (int level = 0; level < levels; ++level)
        type += fmt::format("S{}{}_E", kDigits[level / 36], kDigits[level % 36]);
    return type;
}

std::map<std::string, Call> calls_of(const std::string& shop) {
    std::map<std::string, Call> calls;
    std::istringstream output(output_of({shop}));
    for (std::string label; output >> label;) output >> calls[label].address >> calls[label].line;
    return calls;
}

}  // namespace heaptap::test
