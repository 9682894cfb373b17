// Ways to find, make and damage ELF files.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "binary/elf/elf_file.h"
#include "support/child.h"
#include "support/paths.h"

namespace heaptap::test {

using File = std::shared_ptr<const ElfFile>;

std::string system_library(std::string_view name);
File open_elf(const std::string& path);
Fd open_folder(const std::string& path);
/// The output of a command, which must succeed.
std::string output_of(const Arguments& command, const std::string& folder = {});
/// A library made of assembly, in which `function NAME` and `end NAME` enclose an exported function.
File assemble(const std::string& source, const Arguments& options = {});

Elf64_Sym symbol_named(const ElfFile& file, std::string_view name);
std::uint64_t offset_of(const ElfFile& file, std::uint64_t address);
std::uint64_t offset_of(const ElfFile& file, std::string_view symbol);

/// The same file without section headers, as `sstrip` leaves it.
File without_sections(const std::string& path);
/// A copy whose bytes `edit` has changed.
File edited(const std::string& path, const std::function<void(std::string&)>& edit);

/// A mangled C++ type that names the one before it twice, `levels` times over.
std::string doubling_type(int levels);

template <typename Value>
void overwrite(std::string& bytes, std::size_t offset, const Value& value) {
    bytes.replace(offset, sizeof value, reinterpret_cast<const char*>(&value), sizeof value);
}

/// What tests/programs/binary/shop.cpp prints, by label.
struct Call {
    std::uint64_t address = 0;
    std::uint32_t line = 0;
};
std::map<std::string, Call> calls_of(const std::string& shop);

}  // namespace heaptap::test
