// Programs as distributions ship them.
#include "integration/names/names_test.h"
#include "snapshot/snapshot_json.h"

namespace heaptap::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

struct Stripped : NamesTest {
    /// Leaves `program`, and beside it `names`, which nothing leads to.
    void build(const std::string& options = "") const {
        shell(fmt::format(R"(cc -O1 -g -fno-builtin {} "$0/layers.c" -o program
                             objcopy --only-keep-debug program names && strip program)",
                          options));
    }
    [[nodiscard]] Traced trace_program(const Arguments& options = {}) const {
        return trace(options, {folder / "program"});
    }
};

TEST_F(Stripped, WrappersAreKnownByWhatTheyDoAndAFunctionWithSeveralCallersIsNone) {
    build();
    const Traced traced = trace_program();
    const std::vector<Caller> callers = CallerIndex(traced.snapshot).callers(heap_of(traced.snapshot.processes.at(0)));
    std::vector<Bytes> sizes;
    for (const Caller* caller : top_callers(callers, Metric::Live, 3)) sizes.push_back(caller->sum.live_bytes);
    EXPECT_THAT(sizes, ElementsAre(6 * 500'016, 2'000'016, 1'000'016));
    EXPECT_THAT(top_names(trace_program({"--debug-dir", folder.path()}).snapshot, 3),
                ElementsAre("make_session", "load_index", "load_rules"));
}

TEST_F(Stripped, ACallerWithoutANameGetsItsThreadAnExportedCallerAndAdvice) {
    build("-Wl,--export-dynamic-symbol=main");
    EXPECT_THAT(trace_program().err, AllOf(HasSubstr(R"(runs in the thread "program" under main.)"),
                                           HasSubstr("For names in program, install its debug package")));
}

TEST_F(Stripped, FunctionsAreNamedFromGnuDebugdata) {
    build();
    shell("strip --strip-debug names && xz names && objcopy --add-section .gnu_debugdata=names.xz program");
    EXPECT_THAT(top_names(trace_program().snapshot, 1), ElementsAre("make_session"));
}

TEST_F(Stripped, AStackIsWalkedByTheDebugFrameOfASeparateFile) {
    build("-fno-asynchronous-unwind-tables -fomit-frame-pointer");
    EXPECT_NE(heap_of(trace_program().snapshot.processes.at(0)).sites.at(0).stack_end, "root");
    const Snapshot snapshot = trace_program({"--debug-dir", folder.path()}).snapshot;
    EXPECT_THAT(functions_in(snapshot, site_of_size(snapshot, 2'000'000).stack),
                testing::IsSupersetOf({"take", "obtain", "load_index", "main"}));
}

struct Debuginfod : Stripped {
    /// Answers as a debuginfod server does, from the folder; or accepts requests and never answers.
    static Arguments server(const char* mode) {
        return {"/usr/bin/python3", "-uc", R"(
import http.server, sys, time
server = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
print(f"http://127.0.0.1:{server.server_port}")
server.serve_forever() if sys.argv[1] == "answers" else time.sleep(1000))",
                mode};
    }
    [[nodiscard]] Outcome report(const Arguments& environment, const Arguments& options) const {
        return run(joined(joined({"env", "-i", "DEBUGINFOD_CACHE_PATH=" + folder / "cache"}, environment),
                          joined({heaptap_path(), "report", folder / "saved.json"}, options)));
    }
    void SetUp() override {
        build("-Wl,--build-id=0xabcdef0123456789");
        shell("mkdir -p buildid/abcdef0123456789 && mv names buildid/abcdef0123456789/debuginfo");
        write_text(folder / "saved.json", to_json(trace_program().snapshot));
    }
};

TEST_F(Debuginfod, NamesASavedSnapshotOnlyOnRequest) {
    Child files(server("answers"), folder.path());
    const std::string servers = "DEBUGINFOD_URLS=" + files.read_line();
    EXPECT_THAT(report({servers}, {}).out, testing::Not(HasSubstr("make_session")));
    EXPECT_EQ(files.err(), "") << "it was asked";
    EXPECT_THAT(report({servers}, {"--debuginfod"}).out, HasSubstr("at make_session  layers.c:9"));
    const Outcome refused = report({}, {"--debuginfod"});
    EXPECT_EQ(refused.status, 2);
    EXPECT_THAT(refused.err, HasSubstr("set DEBUGINFOD_URLS"));
}

TEST_F(Debuginfod, ASilentServerCostsOnlyTheNames) {
    Child silent(server("hangs"), folder.path());
    const Outcome outcome = report({"DEBUGINFOD_URLS=" + silent.read_line(), "DEBUGINFOD_MAXTIME=1"}, {"--debuginfod"});
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.err, HasSubstr("debuginfod was given up after"));
    EXPECT_THAT(outcome.out, HasSubstr("Top callers by live bytes"));
}

}  // namespace
}  // namespace heaptap::test
