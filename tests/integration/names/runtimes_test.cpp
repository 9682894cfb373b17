// Frames of Python, Java, JavaScript and Go, in real runtimes that were started with no flag.
#include <sstream>

#include "integration/names/names_test.h"

namespace heaptap::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsSupersetOf;

struct Python : NamesTest {
    static Traced trace_script(std::string_view name) {
        return trace({}, {runtime("HEAPTAP_TEST_PYTHON", "/usr/bin/python3"), source(name)});
    }
};

TEST_F(Python, FramesStandAmongTheNativeOnesInGeneratorsCoroutinesAndThreads) {
    const Traced traced = trace_script("frames.py");
    const Snapshot& snapshot = traced.snapshot;
    const auto frames_of = [&](Bytes bytes) {
        const Site& site = site_of_size(snapshot, bytes);
        EXPECT_EQ(site.stack_end, "root");
        return script_frames(snapshot, site);
    };
    EXPECT_THAT(frames_of(1'100'000),
                IsSupersetOf({"pages frames.py:11", "serve frames.py:20", "<module> frames.py:28"}));
    EXPECT_THAT(frames_of(1'200'000), IsSupersetOf({"größe frames.py:15", "serve frames.py:21"}));
    EXPECT_EQ(frames_of(1'300'000).at(0), "work frames.py:25");
    for (int number = 0; number < 3; number++) {
        EXPECT_THAT(frames_of(1'400'000 + 1000 * number),
                    ElementsAre(fmt::format("<module> made{}.py:{}", number, number + 1), "<module> frames.py:33"));
    }
    const std::vector<std::string> all = functions_in(snapshot, site_of_size(snapshot, 1'400'000).stack);
    EXPECT_LT(std::ranges::find(all, "<module>"), std::ranges::find(all, "PyEval_EvalCode"));
    EXPECT_GT(std::ranges::find(all, "<module>"), all.begin());
    EXPECT_THAT(top_names(snapshot, 7), IsSupersetOf({"pages", "größe", "work", "<module> of made2.py"}));
    EXPECT_THAT(traced.err, HasSubstr("at <module> of made2.py  made2.py:3"));
}

TEST_F(Python, CallsOfCOnAnotherThreadHaveTheirLines) {
    const Snapshot snapshot = trace_script("workers.py").snapshot;
    EXPECT_EQ(script_frames(snapshot, site_of_size(snapshot, 1'100'000)).at(0), "work workers.py:8");
    EXPECT_EQ(script_frames(snapshot, site_of_size(snapshot, 1'200'000)).at(0), "work workers.py:9");
}

TEST_F(Python, AgreesWithTracemallocOnTheLinesOfLargeBlocks) {
    const Traced traced = trace_script("traced.py");
    std::map<std::string, Bytes> lines;
    for (const Site& site : heap_of(traced.snapshot.processes.at(0)).sites) {
        const std::vector<std::string> frames = script_frames(traced.snapshot, site);
        if (!frames.empty() && site.live_bytes > 100'000 * site.live_blocks)
            lines[frames[0].substr(frames[0].rfind(' ') + 1)] += site.live_bytes;
    }
    std::istringstream judge(traced.out);
    int count = 0;
    std::string line;
    for (Bytes bytes = 0; judge >> line >> bytes; count++) EXPECT_EQ(lines[line], bytes) << line;
    EXPECT_EQ(count, 5);
}

TEST_F(Python, AScribbledFrameCutsItsStackWithAReasonAndNoOther) {
    const Traced traced = trace_script("scribbler.py");
    EXPECT_EQ(traced.status, 0) << traced.err;
    const Site& dangling = site_of_size(traced.snapshot, 1'100'000);
    EXPECT_EQ(dangling.stack_end, "corrupt_interpreter");
    EXPECT_THAT(script_frames(traced.snapshot, dangling), ElementsAre("scribble scribbler.py:19"));
    EXPECT_EQ(site_of_size(traced.snapshot, 1'200'000).stack_end, "depth_limit");
    EXPECT_EQ(site_of_size(traced.snapshot, 1'300'000).stack_end, "root");
}

TEST_F(Python, AnUnknownVersionKeepsItsNativeFramesAndGetsANote) {
    write_text(folder / "future.c", R"(
#include <stdlib.h>
const unsigned long Py_Version = 0x03630000;
char _PyRuntime[4096] = "xdebugpy", PyCode_Type[8] = "x";
void* _PyEval_EvalFrameDefault(void) { return malloc(1100000); }
int main(void) { return !_PyEval_EvalFrameDefault(); })");
    shell("cc -rdynamic future.c");
    const Snapshot snapshot = trace({}, {folder / "a.out"}).snapshot;
    EXPECT_THAT(top_names(snapshot, 1), ElementsAre("_PyEval_EvalFrameDefault"));
    EXPECT_THAT(snapshot.processes[0].notes, Contains(HasSubstr("no Python frames")));
}

TEST_F(Python, HasNoBlindSpotForACopyOfMimallocThatItDoesNotUse) {
    write_text(folder / "python.c", R"(
#include <stdlib.h>
#include <sys/mman.h>
const void* mimalloc[] = {"mimalloc: error: ", "mimalloc: warning: ", mmap};
void* PyMem_RawMalloc(size_t size) { return malloc(size); }
void FREE_THREADED(void) {}
int main(void) { return !PyMem_RawMalloc(100); })");
    shell("cc -rdynamic -s python.c -o with_gil; cc -rdynamic -s python.c -o without -DFREE_THREADED=_Py_DecRefShared");
    const auto blind_spots = [&](const char* variable, const char* program) {
        const Snapshot snapshot = trace({}, {"env", variable, folder / program}).snapshot;
        return heap_of(snapshot.processes.back()).blind_spots.size();
    };
    EXPECT_EQ(blind_spots("PYTHONMALLOC=", "with_gil"), 0);
    EXPECT_EQ(blind_spots("PYTHONMALLOC=mimalloc", "with_gil"), 1);
    EXPECT_EQ(blind_spots("PYTHONMALLOC=", "without"), 1);
}

using Java = NamesTest;

TEST_F(Java, InsidePythonBothHaveTheirFramesInOneStack) {
    const std::string find_library =
        R"sh(echo "$(dirname "$(realpath "$(command -v java)")")"/../lib/server/libjvm.so)sh";
    const std::string library = run({"sh", "-c", find_library}).out;
    Child both({runtime("HEAPTAP_TEST_PYTHON", "/usr/bin/python3"), source("two_runtimes.py"),
                library.substr(0, library.size() - 1)});
    both.read_line();
    Attached attached(both, {"--exact"});
    both.ask("777777");
    const Snapshot snapshot = attached.stop().snapshot;
    EXPECT_THAT(script_frames(snapshot, site_of_size(snapshot, 777'777)),
                testing::AllOf(Contains(testing::StartsWith("java.nio.ByteBuffer.allocateDirect ")),
                               Contains("take_buffer two_runtimes.py:23")));
}

TEST_F(Java, InterpretedCompiledAndInlinedMethodsHaveTheirLines) {
    // -Xbatch only makes the moment of compiling certain.
    Child jvm({runtime("HEAPTAP_TEST_JAVA", "java"), "-Xbatch", source("Replies.java")});
    jvm.read_line();
    for (const bool is_hot : {false, true}) {
        if (is_hot) jvm.ask("30000");
        Attached attached(jvm, {"--exact"});
        jvm.ask("2");
        const Snapshot snapshot = attached.stop().snapshot;
        const Site& site = *sites_holding(snapshot, "java.util.zip.Deflater.init").at(0);
        EXPECT_THAT(script_frames(snapshot, site),
                    IsSupersetOf({"Replies.compress Replies.java:9", "Replies.serve Replies.java:14",
                                  "Replies.main Replies.java:20"}));
        EXPECT_EQ(site.stack_end, "root");
        const auto is_inlined = [&](FrameId id) { return is_script(snapshot.frame(id)) && snapshot.frame(id).inlined; };
        EXPECT_EQ(std::ranges::any_of(site.stack, is_inlined), is_hot);
        EXPECT_THAT(top_names(snapshot, 3), Contains("Replies.compress"));
    }
}

using Node = NamesTest;

TEST_F(Node, ABufferIsNamedByTheScriptsOwnFunction) {
    Child node({runtime("HEAPTAP_TEST_NODE", "node"), source("uploads.js")});
    node.read_line();
    Attached attached(node, {"--exact"});
    node.ask("");
    const Snapshot snapshot = attached.stop().snapshot;
    const Site& site = site_of_size(snapshot, 1'100'000);
    EXPECT_THAT(script_frames(snapshot, site),
                IsSupersetOf({"alloc node:buffer", "keepUpload uploads.js", "Upload uploads.js", "handle uploads.js"}));
    EXPECT_EQ(site.stack_end, "root");
    EXPECT_THAT(top_names(snapshot, 1), ElementsAre("keepUpload"));
}

using Go = NamesTest;

TEST_F(Go, AGoroutineThatCallsCIsNamedAlsoInAStrippedProgram) {
    for (const char* options : {"", "-ldflags=-s", "-ldflags=-s -buildmode=pie"}) {
        shell(fmt::format(R"(GOCACHE=$PWD/cache {} build {} -o program "$0/cgo.go")", runtime("HEAPTAP_TEST_GO", "go"),
                          options));
        const Snapshot snapshot = trace({}, {folder / "program"}).snapshot;
        const Site& site = site_of_size(snapshot, 1'100'000);
        const Frame& caller = snapshot.frame(site.stack.at(CallerIndex(snapshot).caller_position(site)));
        EXPECT_EQ(caller.function, "main.loadModel") << options;
        EXPECT_THAT(frame_place(caller), EndsWith("cgo.go:9")) << options;
        EXPECT_EQ(site.stack_end, "root") << options;
    }
}

}  // namespace
}  // namespace heaptap::test
