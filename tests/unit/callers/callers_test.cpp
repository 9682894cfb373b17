#include "callers/callers.h"

#include <rapidcheck.h>

#include "callers/frame_names.h"
#include "samples/matchers.h"
#include "samples/snapshots.h"

namespace heaptap::test {
namespace {

std::string caller_of(const std::vector<std::string>& functions, const std::vector<std::string>& skip_frames = {}) {
    Snapshot snapshot;
    add_process(snapshot, 1, "shop");
    add_site(snapshot, functions, 1);
    return CallerIndex(snapshot, skip_frames).callers(*snapshot.processes[0].heap).at(0).name;
}

TEST(Callers, WrappersAndContainersAreSkipped) {
    for (const char* wrapper : {
             "strdup",
             "__GI___strdup",
             "xmalloc",
             "xrealloc.part.0",
             "ztrymalloc_usable",
             "_PyMem_RawMalloc",
             "PyObject_Malloc",
             "sqlite3Malloc",
             "g_malloc0",
             "CRYPTO_malloc",
             "operator new(unsigned long)",
             "operator new[](unsigned long, std::nothrow_t const&)",
             "__gnu_cxx::new_allocator<int>::allocate(unsigned long)",
             "void std::vector<a, std::allocator<a> >::_M_realloc_insert<a const&>(a*, a const&)",
             "shop::Item* std::__new_allocator<shop::Item>::allocate<int>(unsigned long) [clone .isra.0]",
             "std::basic_string<char> std::operator+<char>(char const*, char const*)",
             "decltype (::new ((void*)(0)) a()) std::construct_at<a>(a*)",
             "alloc::raw_vec::finish_grow::h0123456789abcdef",
             "<alloc::alloc::Global as core::alloc::Allocator>::allocate",
             "<T as alloc::string::ToString>::to_string",
             "__rust_alloc",
             "hashbrown::raw::RawTable<T,A>::reserve_rehash",
             "<hashbrown::raw::RawTable<(u64, u64)>>::reserve_rehash::<app::hash>",
             "core::option::Option<T>::get_or_insert_with",
             "main._Cfunc_CString",
         }) {
        EXPECT_EQ(caller_of({wrapper, "work", "main"}), "work") << wrapper;
    }
}

TEST(Callers, AFragmentOfAFunctionCarriesItsName) {
    for (const char* fragment : {"work.cold", "work.part.0", "work.__part.2", "work.cold.1", "work.warm"})
        EXPECT_EQ(caller_of({fragment, "main"}), "work") << fragment;
}

TEST(Callers, InAScriptTheCallerIsTheInnermostFrameThatIsMostTheUsersOwn) {
    const std::vector<Frame> frames{
        {.function = "PyDataMem_NEW", .file = "alloc.c", .module = "/venv/site-packages/numpy/core.so"},
        {.function = "loads", .file = "/usr/lib/python3.11/json/__init__.py", .module = "[python]"},
        {.function = "ones", .file = "/venv/lib/python3.11/site-packages/numpy/numeric.py", .module = "[python]"},
        {.function = "score", .file = "/srv/app/model.py", .module = "[python]"},
        {.function = "<module>", .file = "/venv/bin/gunicorn", .module = "[python]"},
        {.function = "fast_score", .file = "fast.c", .module = "/srv/app/fast.so"},
        {.function = "main", .file = "host.c", .module = "/srv/app/host"}};
    const auto caller_in = [&](std::initializer_list<int> stack) {
        Snapshot snapshot{.frames = frames};
        add_process(snapshot, 1, "python3");
        Site& site = add_site(snapshot, {}, 1);
        for (const int index : stack) site.stack.push_back(static_cast<FrameId>(index));
        return CallerIndex(snapshot).callers(*snapshot.processes[0].heap).at(0).name;
    };
    EXPECT_EQ(caller_in({0, 1, 2, 3, 4}), "score");
    EXPECT_EQ(caller_in({0, 1, 2, 4, 6}), "ones");
    EXPECT_EQ(caller_in({0, 1}), "loads");
    EXPECT_EQ(caller_in({5, 3, 4}), "fast_score");
}

TEST(Callers, FunctionsThatOnlyResembleWrappersAreCallers) {
    for (const char* function : {
             "std::vector<int, std::allocator<int> > shop::load<int>(int)",
             "shop::add(std::string const&)",
             "mystd::grow()",
             "(anonymous namespace)::keep(std::string)",
             "strdup_all_names",
             "shop::strdup(char const*)",
             "allocate_table",
             "std::ostream& shop::operator<< <int>(std::ostream&, int)",
             "main::{lambda()#1}::operator()() const",
         }) {
        EXPECT_EQ(caller_of({function, "main"}), function);
    }
}

TEST(Callers, InlinedMembersOfContainersAreKnownByTheirHeader) {
    Snapshot snapshot;
    add_process(snapshot, 1, "shop");
    const Site& site = add_site(snapshot, {"_M_allocate", "work"}, 1);
    snapshot.frames[0].file = "/usr/include/c++/12/bits/stl_vector.h";
    EXPECT_EQ(CallerIndex(snapshot).caller_position(site), 1U);
}

TEST(Callers, TheLoaderIsNotBlamedForWhatALibrarySetsUp) {
    Snapshot snapshot;
    add_process(snapshot, 1, "shop");
    const Site& site = add_site(snapshot, {"make_emergency_pool", "call_init", "_dl_init"}, 1);
    snapshot.frames[0].module = "/usr/lib/libstdc++.so.6";
    snapshot.frames[1].module = snapshot.frames[2].module = "/usr/lib/ld-linux-x86-64.so.2";
    EXPECT_EQ(CallerIndex(snapshot).caller_position(site), 0U);
}

TEST(Callers, EverySiteHasOne) {
    EXPECT_EQ(caller_of({}), "[no stack]");
    EXPECT_EQ(caller_of({"xmalloc", "xstrdup"}), "xstrdup");
}

TEST(Callers, PatternsExtendTheList) {
    EXPECT_EQ(caller_of({"pool_get", "xmalloc", "arena::take(int)", "work"}, {"^pool_", "arena::|slab"}), "work");
    EXPECT_EQ(caller_of({std::string(200000, 'a') + "z", "work"}, {"^(a|b)*z"}), "work");
    EXPECT_THROW(caller_of({"work"}, {"("}), UsageError);
}

TEST(Callers, NamesAreTheSameInEveryBuild) {
    for (const char* clone :
         {"load.constprop.0.isra.0", "load.cold", "load.part.3", "load.llvm.123", "load::h00000000deadbeef"}) {
        EXPECT_EQ(frame_name({.function = clone}), "load");
    }
    EXPECT_EQ(frame_name({.function = "load(int) [clone .cold]"}), "load(int)");
    EXPECT_EQ(frame_name({.function = "main.(*Cache).add"}), "main.(*Cache).add");
    EXPECT_EQ(frame_name({.module = "/usr/bin/shop", .offset = 0x1234, .function_offset = 0x1200}), "shop+0x1200");
    EXPECT_EQ(frame_name({.module = "/usr/bin/shop", .offset = 0x1234}), "shop+0x1234");
    EXPECT_EQ(frame_name({}), "[unknown]");
}

TEST(Callers, LongNamesLoseTheirLeastUsefulPartsFirst) {
    const std::string name = "shop::Map<std::pair<int, long> >::operator<<(shop::Key const&, int)";
    EXPECT_EQ(abbreviate(name, 80), name);
    EXPECT_EQ(abbreviate(name, 50), "shop::Map<...>::operator<<(shop::Key const&, int)");
    EXPECT_EQ(abbreviate(name, 40), "shop::Map<...>::operator<<(...)");
    EXPECT_EQ(abbreviate(name, 18), "shop:...tor<<(...)");
}

TEST(Callers, SitesAddUpAndTheirErrorsInQuadrature) {
    Snapshot snapshot = shop_snapshot();
    Heap& heap = *snapshot.processes[0].heap;
    heap.sites[0].live_bytes_error = 300;
    heap.sites[1].live_bytes_error = 400;
    const std::vector<Caller> callers = CallerIndex(snapshot).callers(heap);
    const Caller& remember = *top_callers(callers, Metric::Live, 1).at(0);
    EXPECT_EQ(remember.name, "remember");
    EXPECT_EQ(remember.sum.live_bytes, 4 * kMiB);
    EXPECT_EQ(remember.sum.live_bytes_error, 500U);
    EXPECT_EQ(remember.sum.allocated_bytes_error, std::nullopt);
    EXPECT_EQ(&largest_site(remember, Metric::Live), heap.sites.data());
    ASSERT_EQ(top_callers(callers, Metric::Growth).size(), 1U);
    EXPECT_EQ(top_callers(callers, Metric::Growth)[0]->name, "parse");
}

TEST(Callers, PageFaultsBelongToWhoeverAskedForTheWrite) {
    Snapshot snapshot;
    const Pages pages{.sites = {{add_stack(snapshot, {"copy_page", "read", "memcpy", "load", "main"}), "root", 4096}}};
    snapshot.frames[0].module = "[kernel]";
    snapshot.frames[1].module = "/usr/lib/libc.so.6";
    EXPECT_EQ(CallerIndex(snapshot).callers(pages).at(0).name, "load");
}

TEST(Callers, AgreeWithAPlainModel) {
    EXPECT_TRUE(rc::check([](const std::vector<std::vector<std::vector<std::uint8_t>>>& processes) {
        const std::vector<std::string> names{"xmalloc", "strdup", "a", "b", "c"};
        Snapshot snapshot;
        std::vector<std::map<std::string, Bytes>> expected;
        for (std::size_t index = 0; index < std::min<std::size_t>(processes.size(), 3); index++) {
            add_process(snapshot, 1, "shop");
            expected.emplace_back();
            for (const auto& choices : processes[index]) {
                std::vector<std::string> stack;
                for (std::size_t depth = 0; depth < choices.size() % 4; depth++)
                    stack.push_back(names[choices[depth] % 5]);
                const auto own = std::ranges::find(stack, 1U, &std::string::size);
                const std::string fallback = stack.empty() ? "[no stack]" : stack.back();
                expected.back()[own != stack.end() ? *own : fallback] +=
                    add_site(snapshot, stack, choices.size()).live_bytes;
            }
        }
        CallerIndex index(snapshot);
        std::vector<std::map<std::string, Bytes>> found;
        for (const Process& process : snapshot.processes) {
            found.emplace_back();
            for (const Caller& caller : index.callers(*process.heap))
                found.back().emplace(caller.name, caller.sum.live_bytes);
        }
        RC_ASSERT(found == expected);
    }));
}

}  // namespace
}  // namespace heaptap::test
