#include "binary/symbols/symbolizer.h"

#include <bcc/bcc_syms.h>
#include <dlfcn.h>
#include <gmock/gmock.h>

#include <random>
#include <sstream>

#include "base/error.h"
#include "binary/elf/symbol_table.h"
#include "support/binary/debug_search.h"
#include "support/binary/files.h"

namespace heaptap::test {
namespace {

using testing::ElementsAre;
using testing::EndsWith;

std::vector<std::string> functions_at(Symbolizer& symbolizer, std::uint64_t address) {
    std::vector<std::string> names;
    for (const SourceFrame& frame : symbolizer.locate(address).frames) names.push_back(frame.function.value_or("?"));
    return names;
}

std::string shop_source() { return source_path("tests/programs/binary/shop.cpp"); }

class Compiled : public testing::TestWithParam<const char*> {};

INSTANTIATE_TEST_SUITE_P(Shop, Compiled,
                         testing::Values("g++ -g", "g++ -gdwarf-4", "g++ -gdwarf-2 -no-pie", "g++ -g -gdwarf64",
                                         "g++ -g -gz", "g++ -g -gz=zlib-gnu", "g++ -g -flto", "clang++ -g",
                                         "clang++ -gdwarf-4 -ffunction-sections",
                                         "g++ -g -Wl,--compress-debug-sections=zstd", "g++ -g -gsplit-dwarf",
                                         "g++ -gdwarf-4 -gsplit-dwarf", "clang++ -g -gsplit-dwarf"));

TEST_P(Compiled, NamesFunctionsLinesAndInlinedFrames) {
    const TemporaryFolder folder;
    output_of({"sh", "-c", fmt::format("{} -O2 -fno-optimize-sibling-calls \"$0\"", GetParam()), shop_source()},
              folder.path());
    const auto calls = calls_of(folder / "a.out");
    Symbolizer symbolizer = symbolizer_of(open_elf(folder / "a.out"));
    for (const auto& [label, call] : calls) {
        const SourceFrame frame = symbolizer.locate(call.address).frames.front();
        EXPECT_EQ(frame.file, shop_source()) << label;
        EXPECT_EQ(frame.line, call.line) << label;
    }
    const auto functions = [&](const char* label) { return functions_at(symbolizer, calls.at(label).address); };
    EXPECT_THAT(functions("inlined"), ElementsAre("shop::shelf(int)", "shop::objects()"));
    EXPECT_THAT(functions("local"), ElementsAre(testing::HasSubstr("ring"), "afterwards()"));
    EXPECT_THAT(functions("clone"), ElementsAre("cloned(char const*, int)"));
    EXPECT_THAT(functions("cold"), ElementsAre("plain_c"));
    EXPECT_THAT(functions("c"), ElementsAre("plain_c"));
    EXPECT_THAT(functions("main"), ElementsAre("main"));
    EXPECT_EQ(symbolizer.locate(calls.at("inlined").address).frames.back().line, calls.at("inlined").line + 2);
}

TEST(Symbolizer, FindsEachSplitUnitInAPackageAndIgnoresAStaleOne) {
    for (const char* compiler : {"g++ -gdwarf-4", "clang++ -gdwarf-5"}) {
        const TemporaryFolder folder;
        const auto shell = [&](const std::string& command) {
            output_of({"sh", "-ec", command, shop_source()}, folder.path());
        };
        const auto inlined = [&] {
            Symbolizer symbolizer = symbolizer_of(open_elf(folder / "a.out"));
            return functions_at(symbolizer, calls_of(folder / "a.out").at("inlined").address);
        };
        shell(fmt::format(R"(echo 'int first(int x) {{ return x; }}' >first.cpp
                             {0} -gsplit-dwarf -O2 -fno-optimize-sibling-calls -c first.cpp "$0" && {0} first.o shop.o
                             llvm-dwp first.dwo shop.dwo -o kept.dwp && mv first.dwo shop.dwo)",
                          compiler));
        EXPECT_THAT(inlined(), ElementsAre("shop::objects()")) << compiler;
        shell("mv kept.dwp a.out.dwp");
        EXPECT_THAT(inlined(), ElementsAre("shop::shelf(int)", "shop::objects()")) << compiler;
    }
}

TEST(Symbolizer, QualifiesAnInlinedFunctionThatHasNoLinkageName) {
    const std::string shop = program_path("binary_shop");
    Symbolizer symbolizer = symbolizer_of(open_elf(shop));
    EXPECT_THAT(functions_at(symbolizer, calls_of(shop).at("local").address).front(),
                testing::StartsWith("shop::(anonymous namespace)::Till::ring"));
}

TEST(Symbolizer, WithoutDwarfGivesSymbolsAsTheyAre) {
    const TemporaryFolder folder;
    output_of({"strip", "--strip-debug", program_path("binary_shop"), "-o", folder / "shop"});
    const auto calls = calls_of(folder / "shop");
    Symbolizer symbolizer = symbolizer_of(open_elf(folder / "shop"));
    EXPECT_THAT(functions_at(symbolizer, calls.at("inlined").address), ElementsAre("shop::objects()"));
    EXPECT_THAT(functions_at(symbolizer, calls.at("cold").address), ElementsAre("plain_c.cold"));
    EXPECT_EQ(symbolizer.locate(calls.at("main").address).frames[0].line, std::nullopt);
}

TEST(Symbolizer, StrippedCodeHasAFunctionAddressButNoName) {
    const File file = assemble(R"(
        function exported; .cfi_startproc; ret; .cfi_endproc; end exported
        .cfi_startproc; nop; nop; ret; .cfi_endproc
        ret)",
                               {"-s"});
    const std::uint64_t exported = symbol_named(*file, "exported").st_value;
    Symbolizer symbolizer = symbolizer_of(file);
    EXPECT_THAT(functions_at(symbolizer, exported), ElementsAre("exported"));
    EXPECT_THAT(functions_at(symbolizer, exported + 2), ElementsAre("?"));
    EXPECT_EQ(symbolizer.locate(exported + 2).function_address, exported + 1);
    EXPECT_EQ(symbolizer.locate(exported + 4).function_address, std::nullopt);
}

TEST(Symbolizer, IgnoresTheLinesOfDiscardedFunctions) {
    const TemporaryFolder folder;
    write_text(folder / "big.c",
               "volatile int v;\n#define T(x) x x x x x x x x\nvoid unused(void) { T(T(T(T(v++;)))) }\n"
               "int main(void) { return v; }\n");
    output_of({"gcc", "-g", "-ffunction-sections", "-Wl,--gc-sections", "big.c"}, folder.path());
    const File file = open_elf(folder / "a.out");
    Symbolizer symbolizer = symbolizer_of(file);
    const AddressRange main = range_of(symbol_named(*file, "main"));
    for (std::uint64_t address = main.start; address < main.end; ++address) {
        EXPECT_EQ(symbolizer.locate(address).frames[0].line, 4);
    }
    EXPECT_EQ(symbolizer.locate(file->header().e_entry).frames[0].line, std::nullopt);
}

TEST(Symbolizer, NamesGo) {
    const File file = open_elf(program_path("case_pure_go"));
    const SourceFrame frame = symbolizer_of(file).locate(symbol_named(*file, "main.main").st_value).frames.back();
    EXPECT_EQ(frame.function, "main.main");
    EXPECT_THAT(frame.file.value_or(""), EndsWith("/pure.go"));
}

TEST(Symbolizer, PrefersPublicNamesInLibc) {
    const File libc = open_elf(system_library("libc.so.6"));
    Symbolizer symbolizer = symbolizer_of(libc);
    for (const char* name : {"strdup", "malloc", "free", "fopen", "__libc_start_main", "pthread_create"}) {
        const SourceFrame frame = symbolizer.locate(symbol_named(*libc, name).st_value).frames.back();
        EXPECT_EQ(frame.function, name);
        EXPECT_THAT(frame.file.value_or("install libc6-dbg"), EndsWith(".c"));
    }
}

TEST(Symbolizer, AgreesWithAddr2lineOnTheLinesOfLibc) {
    const File libc = open_elf(system_library("libc.so.6"));
    Symbolizer symbolizer = symbolizer_of(libc);
    const Elf64_Shdr& text = *libc->section(".text");
    Arguments command = {"addr2line", "-i", "-e", libc->path()};
    std::vector<std::uint32_t> lines;
    for (std::uint64_t address = text.sh_addr; address < text.sh_addr + text.sh_size; address += 2003) {
        const SourceLocation location = symbolizer.locate(address);
        if (!location.frames.back().function) continue;  // padding
        command.push_back(fmt::format("{:x}", address));
        for (const SourceFrame& frame : location.frames) lines.push_back(frame.line.value_or(0));
    }
    std::vector<std::uint32_t> expected;
    std::istringstream output(output_of(command));
    for (std::string line; std::getline(output, line);) {
        expected.push_back(std::strtoul(line.c_str() + line.rfind(':') + 1, nullptr, 10));
    }
    EXPECT_GT(lines.size(), 700);
    EXPECT_EQ(lines, expected);
}

// BCC picks any of a function's aliases, so names are compared through the address that they stand for.
TEST(Symbolizer, AgreesWithBcc) {
    Dl_info loaded{};
    ASSERT_NE(dladdr(dlsym(RTLD_DEFAULT, "_ZSt9terminatev"), &loaded), 0);
    const File file = open_elf(loaded.dli_fname);
    Symbolizer symbolizer = symbolizer_of(file);
    bcc_symbol_option options{.use_symbol_type = BCC_SYM_ALL_TYPES};
    const auto release = [](void* cache) { bcc_free_symcache(cache, getpid()); };
    const std::unique_ptr<void, decltype(release)> bcc(bcc_symcache_new(getpid(), &options), release);

    const Elf64_Shdr& text = *file->section(".text");
    Arguments demangling = {"c++filt"};
    std::vector<std::string> names;
    for (std::uint64_t address = text.sh_addr; address < text.sh_addr + text.sh_size; address += 499) {
        bcc_symbol symbol{};
        const std::uint64_t in_memory = reinterpret_cast<std::uint64_t>(loaded.dli_fbase) + address;
        const bool found = bcc_symcache_resolve_no_demangle(bcc.get(), in_memory, &symbol) == 0;
        const SourceLocation location = symbolizer.locate(address);
        ASSERT_EQ(location.frames.back().function.has_value(), found) << address;
        if (!found) continue;
        EXPECT_EQ(location.function_address, address - symbol.offset);
        demangling.emplace_back(symbol.name);
        names.push_back(*location.frames.back().function);
    }
    std::istringstream expected(output_of(demangling));
    std::size_t same = 0;
    for (const std::string& name : names) {
        std::string line;
        same += std::getline(expected, line) && line == name ? 1 : 0;
    }
    EXPECT_GT(names.size(), 1000);
    EXPECT_GT(same, names.size() * 97 / 100);
}

TEST(Symbolizer, DamagedDwarfLeavesTheSymbols) {
    const std::string shop = program_path("binary_shop");
    const std::uint64_t address = calls_of(shop).at("inlined").address;
    std::mt19937 random(1);
    for (const char* name : {".debug_info", ".debug_abbrev", ".debug_line", ".debug_str", ".debug_rnglists"}) {
        const Elf64_Shdr section = *open_elf(shop)->section(name);
        for (int round = 0; round < 30; ++round) {
            const File file = edited(shop, [&](std::string& bytes) {
                for (int count = 0; count < 8; ++count)
                    bytes[section.sh_offset + random() % section.sh_size] = random();
            });
            Symbolizer symbolizer = symbolizer_of(file);
            EXPECT_EQ(functions_at(symbolizer, address).back(), "shop::objects()");
        }
    }
}

}  // namespace
}  // namespace heaptap::test
