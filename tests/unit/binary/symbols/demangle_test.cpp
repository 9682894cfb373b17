#include "binary/symbols/demangle.h"

#include <gtest/gtest.h>

#include <sstream>

#include "base/error.h"
#include "binary/elf/symbol_table.h"
#include "support/binary/files.h"

namespace heaptap::test {
namespace {

TEST(Demangle, PrintsWhatCxxfiltPrints) {
    Arguments command = {"c++filt",
                         "main",
                         "i",
                         "_Z3foov.cold",
                         "_ZNSt6vectorIiSaIiEE12emplace_backIJiEEERiDpOT_",
                         "_ZN4core3ptr13drop_in_place17h0123456789abcdefE"};
    const SymbolTable table = SymbolTable::read_dynamic(*open_elf(system_library("libstdc++.so.6")));
    for (std::size_t index = 1; index < table.size(); ++index) command.emplace_back(table.name(table[index], 1024));
    std::istringstream expected(output_of(command));
    for (const std::string& symbol : std::span(command).subspan(1)) {
        std::string line;
        std::getline(expected, line);
        ASSERT_EQ(demangle(symbol), line);
    }
}

TEST(Demangle, LeavesOutTheHashesOfRustCrates) {
    EXPECT_EQ(demangle("_RNvNtCs1234_5alloc7raw_vec11finish_grow"), "alloc::raw_vec::finish_grow");
}

TEST(Demangle, LeavesOverlongNamesMangled) {
    EXPECT_EQ(demangle("_Z1f" + doubling_type(1)), "f(A<A<int, int>, A<int, int> >)");
    for (const std::string& name : {"_Z1f" + doubling_type(14), "_Z1f" + std::string(4000, 'P')}) {
        EXPECT_EQ(demangle(name), name);
    }
}

TEST(Demangle, RemovesOnlyTheSuffixesOfClones) {
    for (const char* clone : {"f.cold", "f.cold.3", "f.constprop.0.isra.0", "f.part.0.cold", "f.llvm.123"}) {
        EXPECT_EQ(without_clone_suffix(clone), "f");
    }
    for (const char* name : {"main.part.String", "runtime.main"}) EXPECT_EQ(without_clone_suffix(name), name);
}

}  // namespace
}  // namespace heaptap::test
