#include <gmock/gmock.h>

#include "base/error.h"
#include "binary/elf/symbol_table.h"
#include "support/binary/files.h"

namespace heaptap::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

template <typename Value>
void expect_refusal(std::size_t offset, Value value, const std::string& cause) {
    const auto damage = [&](std::string& bytes) { overwrite(bytes, offset, value); };
    EXPECT_THAT([&] { edited(program_path("binary_shop"), damage); }, ThrowsMessage<Error>(HasSubstr(cause)));
}

TEST(ElfFile, NamesWhyItRefusesAFile) {
    expect_refusal(0, '#', "is not an ELF file");
    expect_refusal(EI_CLASS, char{ELFCLASS32}, "is a 32-bit program");
    expect_refusal(offsetof(Elf64_Ehdr, e_phnum), Elf64_Half{60000}, "damaged program headers");
    expect_refusal(offsetof(Elf64_Ehdr, e_phoff), Elf64_Off{UINT64_MAX - 8}, "damaged program headers");
    EXPECT_THAT([] { edited(program_path("binary_shop"), [](std::string& bytes) { bytes.resize(30); }); },
                ThrowsMessage<Error>(HasSubstr("damaged ELF header")));
    EXPECT_THAT([] { open_elf("/dev/null"); }, ThrowsMessage<Error>(HasSubstr("/dev/null is not a regular file")));
}

TEST(ElfFile, ReadsTheBuildIdWithOrWithoutSections) {
    const std::string path = program_path("binary_shop");
    const auto build_id = open_elf(path)->build_id();
    ASSERT_TRUE(build_id);
    EXPECT_THAT(output_of({"readelf", "-n", path}), HasSubstr(" " + *build_id + "\n"));
    EXPECT_EQ(without_sections(path)->build_id(), build_id);
}

TEST(ElfFile, DamagedSectionHeadersAreNoError) {
    const std::string path = program_path("binary_shop");
    for (const std::size_t field :
         {offsetof(Elf64_Ehdr, e_shoff) + 4, offsetof(Elf64_Ehdr, e_shnum), offsetof(Elf64_Ehdr, e_shstrndx)}) {
        const File file = edited(path, [&](std::string& bytes) { overwrite(bytes, field, Elf64_Half{60000}); });
        EXPECT_EQ(file->section(".text"), nullptr);
        EXPECT_EQ(file->build_id(), open_elf(path)->build_id());
    }
}

TEST(ElfFile, AlignsProgramHeadersThatLieAtAnOddOffset) {
    const File plain = open_elf(program_path("binary_shop"));
    const File moved = edited(plain->path(), [&](std::string& bytes) {
        bytes.resize(bytes.size() | 1U);
        overwrite(bytes, offsetof(Elf64_Ehdr, e_phoff), Elf64_Off{bytes.size()});
        bytes += bytes.substr(plain->header().e_phoff, plain->segments().size_bytes());
    });
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(moved->segments().data()) % alignof(Elf64_Phdr), 0);
    EXPECT_TRUE(std::ranges::equal(std::as_bytes(moved->segments()), std::as_bytes(plain->segments())));
}

TEST(ElfFile, TurnsOffsetsIntoAddresses) {
    const File file = open_elf(program_path("binary_static_glibc"));
    const Elf64_Shdr& text = *file->section(".text");
    ASSERT_NE(text.sh_offset, text.sh_addr);
    EXPECT_EQ(file->address_of(text.sh_offset + 5), text.sh_addr + 5);
    EXPECT_EQ(file->address_of(file->size() - 1), std::nullopt);
}

TEST(ElfFile, RecognisesGo) {
    EXPECT_TRUE(open_elf(program_path("case_pure_go"))->is_go());
    EXPECT_TRUE(without_sections(program_path("case_pure_go"))->is_go());
    EXPECT_FALSE(open_elf(program_path("binary_shop"))->is_go());
}

TEST(ElfFile, FindsEveryDynamicSymbolWithoutSections) {
    for (const char* name : {"libc.so.6", "libstdc++.so.6"}) {
        const std::size_t count = SymbolTable::read_dynamic(*open_elf(system_library(name))).size();
        EXPECT_GT(count, 1000);
        EXPECT_EQ(SymbolTable::read_dynamic(*without_sections(system_library(name))).size(), count);
    }
}

TEST(ElfFile, DecompressesADebugSectionHoweverOftenItIsAskedFor) {
    for (const std::string kind : {"none", "zlib", "zlib-gnu"}) {
        const File file = assemble(".section .debug_str; .fill 5000, 1, 7", {"-Wl,--compress-debug-sections=" + kind});
        for (int time = 0; time < 2; time++) {
            EXPECT_TRUE(std::ranges::equal(file->debug_bytes("str"), ByteBuffer(5000, 7))) << kind;
        }
    }
}

}  // namespace
}  // namespace heaptap::test
