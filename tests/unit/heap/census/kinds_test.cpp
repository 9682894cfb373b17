// Which allocator or thread a piece of memory belongs to.
#include "subject.h"

namespace heaptap::census {
namespace {

using testing::ElementsAre;
using testing::Field;

auto are_heaps_of(const auto&... names) { return ElementsAre(Field(&Heap::allocator, names)...); }

/// A stripped program that has 8 MiB from `take`, which the source defines.
struct Compiled {
    Compiled(const std::string& source, const std::string& options) {
        test::write_text(folder / "main.c",
                         "#include <stdlib.h>\n#include <sys/mman.h>\n#include <string.h>\n" + source + R"(
void* volatile kept[8192];
int main() {
    for (int index = 0; index < 8192; index++) kept[index] = memset(take(1024), 1, 1024);
    return write(1, "ready\n", 6), read(0, (void*)kept, 1);
})");
        const test::Outcome outcome =
            test::run({"sh", "-c", "cc -w -s -fno-builtin main.c -o service " + options}, folder.path());
        EXPECT_EQ(outcome.status, 0) << outcome.err;
    }

    [[nodiscard]] Result look() const { return Subject({folder / "service"}).look(); }

    test::TemporaryFolder folder;
};

constexpr std::uint64_t kTakenBytes = 8 << 20;
const std::string kBumpAllocator = R"(
char* next;
void* take(size_t bytes) {
    if (!next) next = mmap(0, 64 << 20, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return next += bytes, next - bytes;
}
)";

TEST(UnreadAllocator, ThatIsLinkedIntoAStrippedProgramIsNamed) {
    const Result result =
        Compiled("#define take malloc",
                 "/usr/lib/llvm-14/lib/clang/*/lib/linux/libclang_rt.scudo_standalone-$(uname -m).a -lstdc++")
            .look();
    EXPECT_THAT(result.unread_allocators, ElementsAre("scudo"));
    EXPECT_THAT(result.heaps, ElementsAre());
    EXPECT_GE(finding_of(result, MemoryKind::Mapping, "unreadable heap of scudo").bytes, kTakenBytes);
}

TEST(UnreadAllocator, ThatIsInNoListGoesByItsFile) {
    const Result result =
        Compiled(kBumpAllocator + "void* malloc(size_t bytes) { return take(bytes); } void free(void* block) {}", "")
            .look();
    EXPECT_GE(finding_of(result, MemoryKind::Mapping, "unreadable heap of the malloc in service").bytes, kTakenBytes);
}

// These hold only the messages by which a copy of mimalloc is known.
const std::string kMimallocMessages = R"(const char* messages[] = {"mimalloc: error: ", "mimalloc: warning: "};)";

TEST(UnreadAllocator, MayBeAnUnknownVersionOfAKnownOne) {
    EXPECT_THAT(Compiled(kBumpAllocator + kMimallocMessages, "").look().unread_allocators, ElementsAre("mimalloc"));
}

TEST(UnreadAllocator, IsNotOneThatIsIdle) {
    const std::string like_python = "void PyMem_RawMalloc(void) {}";
    EXPECT_THAT(Compiled(kBumpAllocator + kMimallocMessages + like_python, "-rdynamic").look().unread_allocators,
                ElementsAre());
    for (const std::string library : {"libjemalloc.so.2", "libmimalloc.so.2", "libtbbmalloc.so.2"}) {
        const Result result = Compiled(kBumpAllocator + "[[gnu::constructor]] void start() { malloc(1); }",
                                       "-Wl,--no-as-needed -lc -l:" + library)
                                  .look();
        EXPECT_THAT(result.unread_allocators, ElementsAre()) << library;
        EXPECT_GE(finding_of(result, MemoryKind::Mapping, "anonymous memory").bytes, kTakenBytes);
    }
}

TEST(UnreadAllocator, IsNotOneWhoseTablesAreResidentButEmpty) {
    const std::string maps_tables = R"(
char* tables;
[[gnu::constructor]] void start() { tables = mmap(0, 8 << 20, 3, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0); }
#define take malloc
)";
    EXPECT_THAT(Compiled(kMimallocMessages + maps_tables, "").look().unread_allocators, ElementsAre());
}

// As glibc itself does from 2.42, mallopt sets the arena up.
TEST(Heaps, LeaveOutAnArenaOfGlibcWithoutMemory) {
    const Compiled program(kBumpAllocator + "[[gnu::constructor]] void start() { mallopt(-1, 1 << 20); }", "");
    EXPECT_THAT(program.look().heaps, ElementsAre());
}

TEST(Heaps, TakeInOneThatComesLaterAndKeepTheirOrder) {
    Subject subject({test::program_path("late_heap"), "libtcmalloc_minimal.so.4", "tc_malloc"});
    for (int look = 0; look < 3; look++) EXPECT_THAT(subject.look().heaps, are_heaps_of("glibc"));
    subject.ask("");
    for (int look = 0; look < 3; look++) {
        const Result result = subject.look();
        ASSERT_THAT(result.heaps, are_heaps_of("glibc", "tcmalloc"));
        EXPECT_NEAR(result.heaps[1].used.blocks, 10'000, 10);
    }
}

TEST(Stacks, OfAnySizeAreFoundAfterTheirThreadsHaveEnded) {
    const Compiled program(R"(
#include <pthread.h>
#define take malloc
void* job(void* nothing) { return nothing; }
[[gnu::constructor]] void start() {
    for (size_t bytes = 300000; bytes < 300000 + 64 * 64; bytes += 64) {
        pthread_t thread;
        pthread_attr_t attributes;
        pthread_attr_init(&attributes), pthread_attr_setstacksize(&attributes, bytes);
        pthread_create(&thread, &attributes, job, 0);
    }
})",
                           "");
    Subject subject({program.folder / "service"});
    ASSERT_TRUE(test::eventually([&] { return subject.bytes("status", "Threads") == 1024; }));
    EXPECT_EQ(finding_of(subject.look(), MemoryKind::ThreadStacks, "").ended_threads, 64);
}

}  // namespace
}  // namespace heaptap::census
