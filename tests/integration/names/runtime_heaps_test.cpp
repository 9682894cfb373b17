// What a census calls the memory of real runtimes, against each runtime's own counters.
#include "integration/census/estate.h"
#include "integration/names/names_test.h"

namespace heaptap::test {
namespace {

constexpr double kMiB = 1 << 20;

/// The first line that it prints is its own count.
struct Counted : Child {
    explicit Counted(const Arguments& command) : Child(command), count(std::stod(read_line())) {}

    double count;
    Process process = census_of({pid_text(), "--quick"});

    [[nodiscard]] double bytes_of(const std::string& type) const {
        const Finding finding = finding_of_type(process, type);
        EXPECT_EQ(finding.kind, MemoryKind::Runtime);
        EXPECT_EQ(finding.place, type);
        return static_cast<double>(finding.bytes);
    }
    [[nodiscard]] double anonymous_bytes() const {
        const auto found = std::ranges::find(process.findings, "anonymous memory", &Finding::place);
        return found == process.findings.end() ? 0 : static_cast<double>(found->bytes);
    }
    [[nodiscard]] std::string advice_on(const std::string& type) const {
        return finding_of_type(process, type).advice.at(0);
    }
};

using GoHeap = NamesTest;

TEST_F(GoHeap, AndItsTablesAreToldFromTheProgramsOwnMappingsWhenStripped) {
    shell(fmt::format(R"(CGO_ENABLED=0 GOCACHE=$PWD/cache {} build -ldflags=-s -o program "$0/heap.go")",
                      runtime("HEAPTAP_TEST_GO", "go")));
    const Counted go({folder / "program"});
    EXPECT_NEAR(go.bytes_of("Go heap"), go.count, 4 * kMiB);
    EXPECT_GT(go.bytes_of("Go runtime's tables"), 2 * kMiB);
    EXPECT_NEAR(go.anonymous_bytes(), 30.2 * kMiB, 0.25 * kMiB);
    EXPECT_THAT(go.advice_on("Go heap"), HasSubstr("go tool pprof"));
}

TEST_F(GoHeap, IsExplainedWithoutAnOptionThatExplainLacks) {
    for (const char* has_c : {"0", "1"}) {
        shell(fmt::format(R"(CGO_ENABLED={} GOCACHE=$PWD/cache {} build {} -o program{} "$0/heap.go")", has_c,
                          runtime("HEAPTAP_TEST_GO", "go"), *has_c == '1' ? "-ldflags=-linkmode=external" : "", has_c));
        Child go({folder / "program" + has_c});
        go.read_line();
        const std::string report = run({heaptap_path(), "explain", go.pid_text(), "-d", "2s"}).out;
        EXPECT_THAT(report, HasSubstr("Go heap"));
        EXPECT_THAT(report, Not(ContainsRegex("; --pages|Stacks +it is")));
    }
}

TEST_F(GoHeap, IsNotWhatAnotherProgramMapsAtItsUsualAddress) {
    write_text(folder / "mapper.c", R"(
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
int main(void) {
    memset(mmap((void*)0xc000000000, 8 << 20, 3, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0), 1, 8 << 20);
    return printf("%d\n", 8 << 20), fflush(stdout), getchar();
})");
    shell("cc mapper.c");
    const Counted mapper({folder / "a.out"});
    EXPECT_NEAR(mapper.anonymous_bytes(), mapper.count, kMiB);
}

using JavaHeap = NamesTest;

TEST_F(JavaHeap, MetaspaceAndTheCodeCacheAreFoundAtAnyAddressAndUnderEachCollector) {
    shell(R"(javac --release 8 -nowarn -d . "$0/Heap.java")");
    for (const Arguments& options : std::vector<Arguments>{{"-XX:+UseG1GC", "-Xmx31g", "-XX:G1HeapRegionSize=1m"},
                                                           {"-XX:+UseSerialGC", "-XX:-UseCompressedOops"},
                                                           {"-XX:+UseParallelGC"},
                                                           {"-XX:+UseZGC"}}) {
        SCOPED_TRACE(options[0]);
        Counted jvm(joined(joined({runtime("HEAPTAP_TEST_JAVA", "java")}, options),
                           {"-Xms256m", "-Xmn96m", "-XX:+AlwaysPreTouch", "-cp", folder.path(), "Heap"}));
        // The JVM's count leaves out the survivor space that is empty.
        EXPECT_NEAR(jvm.bytes_of("Java heap"), jvm.count * 1.03, jvm.count * 0.04);
        EXPECT_NEAR(jvm.bytes_of("Metaspace"), std::stod(jvm.read_line()), kMiB);
        EXPECT_GT(jvm.bytes_of("JVM code cache"), kMiB);
        EXPECT_GT(jvm.bytes_of("JVM's own tables"), 0);
        EXPECT_EQ(jvm.anonymous_bytes(), 0);
        EXPECT_THAT(jvm.advice_on("Java heap"), HasSubstr("jcmd PID GC.class_histogram"));
    }
}

TEST_F(JavaHeap, ThatCannotBeFoundTakesInTheUnnamedMemory) {
    write_text(folder / "other_jvm.c", R"(
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
void JVM_GC(void) {}
int main(void) {
    memset(mmap(0, 8 << 20, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, 8 << 20);
    return printf("%d\n", 8 << 20), fflush(stdout), getchar();
})");
    shell("cc -rdynamic other_jvm.c");
    const Counted jvm({folder / "a.out"});
    EXPECT_NEAR(jvm.bytes_of("Java heap and other mappings"), jvm.count, kMiB);
}

using NodeHeap = NamesTest;

TEST_F(NodeHeap, IsToldFromWebAssemblysMemoryUnderAnyName) {
    shell(fmt::format("cp \"$(command -v {})\" service", runtime("HEAPTAP_TEST_NODE", "node")));
    const std::string libraries =
        std::filesystem::path(runtime("HEAPTAP_TEST_NODE", "/bin/node")).parent_path() / "../lib";
    const Counted node({"env", "LD_LIBRARY_PATH=" + libraries, folder / "service", "--expose-gc",
                        "--max-semi-space-size=1", source("heap.js")});
    EXPECT_GT(node.bytes_of("V8 heap"), node.count * 0.98);
    EXPECT_NEAR(node.anonymous_bytes(), 64.5 * kMiB, 0.5 * kMiB);
    EXPECT_THAT(node.advice_on("V8 heap"), HasSubstr("twice"));
}

TEST_F(NodeHeap, IsNotMemoryThatIsFilledWithOneValue) {
    shell(R"(cc -rdynamic "$0/filled_beside_v8.c" -o filled)");
    const Counted filled({folder / "filled"});
    EXPECT_NEAR(filled.bytes_of("V8 heap and other mappings"), filled.count, kMiB);
}

using RubyHeap = NamesTest;

TEST_F(RubyHeap, IsItsPagesOfObjects) {
    const Counted ruby({runtime("HEAPTAP_TEST_RUBY", "ruby"), source("heap.rb")});
    EXPECT_NEAR(ruby.bytes_of("Ruby heap"), ruby.count, ruby.count * 0.01);
    EXPECT_THAT(ruby.advice_on("Ruby heap"), HasSubstr("ObjectSpace.dump_all"));
}

using PhpHeap = NamesTest;

TEST_F(PhpHeap, IsItsChunksAndHugeBlocks) {
    const Counted php({runtime("HEAPTAP_TEST_PHP", "php"), source("heap.php")});
    EXPECT_NEAR(php.bytes_of("PHP heap"), php.count + kMiB, 3 * kMiB);  // PHP rounds a huge block up to 2 MiB
    EXPECT_LT(php.anonymous_bytes(), kMiB);
    EXPECT_THAT(php.advice_on("PHP heap"), HasSubstr("memory_get_usage"));
}

}  // namespace
}  // namespace heaptap::test
