// The tables of names, with the worker and the inspector behind them.
#include <malloc.h>

#include "helpers.h"
#include "trace/frames/frame_namer.h"

namespace heaptap::test {
namespace {

/// A copy of `shop` as the one module of a process.
class NamedShop : public testing::Test {
  protected:
    NamedShop() { std::filesystem::copy_file(program_path("binary_shop"), folder / "shop"); }

    void load(const std::string& path) {
        FileFacts facts = FileInspector(FileInspector::kTableLimits).read_file(handle_of(path), path, -1, false);
        module = std::make_shared<Module>(ModuleId{1}, "shop", facts.header, worker.queue(), memory);
        module->open(facts.files, facts.copy);
    }

    /// Takes a snapshot of a process whose one stack is a call of shop's.
    Naming take_snapshot(const std::string& call, const NamingOptions& options = {}) {
        const std::uint64_t offset = offset_of(*open_elf(program_path("binary_shop")), calls.at(call).address);
        module->want(offset);
        FrameNamer namer;
        snapshot = {};
        snapshot.processes.emplace_back().heap.emplace().sites.emplace_back().stack =
            namer.number({.frames = {make_frame(1, offset)}}, {.modules = {{ModuleId{1}, module}}});
        return namer.name(snapshot, options);
    }

    [[nodiscard]] const Frame& frame() const { return snapshot.frames.at(0); }
    [[nodiscard]] const std::vector<std::string>& notes() const { return snapshot.processes.at(0).notes; }
    void overwrite_shop() const { write_text(folder / "shop", read_text(program_path("binary_static_glibc"))); }

    const TemporaryFolder folder;
    const std::map<std::string, Call> calls = calls_of(program_path("binary_shop"));
    FileMemory memory;
    NameWorker worker;
    std::shared_ptr<Module> module;
    Snapshot snapshot;
};

TEST_F(NamedShop, ASmallFileKeepsItsNamesWhenOverwritten) {
    load(folder / "shop");
    overwrite_shop();
    EXPECT_EQ(take_snapshot("main"), Naming::Finished);
    EXPECT_EQ(frame().line, calls.at("main").line);
    EXPECT_THAT(notes(), testing::IsEmpty());
}

TEST_F(NamedShop, ALargeFileKeepsOnlyWhatWasReadWhenOverwritten) {
    std::filesystem::resize_file(folder / "shop", 2 * kMebibyte);
    load(folder / "shop");
    take_snapshot("main");
    overwrite_shop();
    take_snapshot("c");
    EXPECT_EQ(frame().function, std::nullopt);
    EXPECT_THAT(notes(), testing::ElementsAre(testing::HasSubstr("overwritten")));
    take_snapshot("main");
    EXPECT_EQ(frame().function, "main");
}

TEST_F(NamedShop, NamesThatAreLateComeInALaterSnapshot) {
    memory.copies = MemoryPool(0);
    const FuseMirror mirror(folder.path());
    load(mirror.from_outside("shop"));
    mirror.freeze();
    const NamingOptions hurried{.time_limit = Duration::zero()};
    EXPECT_EQ(take_snapshot("main", hurried), Naming::Pending);
    EXPECT_EQ(frame().function, std::nullopt);
    EXPECT_EQ(frame().module, "shop");
    EXPECT_EQ(frame().offset, calls.at("main").address);
    EXPECT_THAT(notes(), testing::ElementsAre("Some names are still being looked up."));

    mirror.thaw();
    EXPECT_TRUE(eventually([&] { return take_snapshot("main", hurried) == Naming::Finished && frame().function; }));
    EXPECT_EQ(frame().line, calls.at("main").line);
    EXPECT_THAT(notes(), testing::IsEmpty());
}

TEST_F(NamedShop, AFullPoolCostsNamesAndSaysSo) {
    memory.file_names = MemoryPool(0);
    load(folder / "shop");
    take_snapshot("main");
    EXPECT_EQ(frame().function, std::nullopt);
    EXPECT_EQ(frame().offset, calls.at("main").address);
    EXPECT_THAT(notes(), testing::ElementsAre(testing::HasSubstr("keeps for names were full")));
}

TEST(JitAddresses, TakeBoundedMemoryInOneProcessAndInAll) {
    const FileMemory memory;
    const NameWorker worker;
    const auto allocated = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
    const std::size_t before = allocated();
    std::vector<std::shared_ptr<JitNames>> processes;
    for (const std::uint64_t bound : {10, 17, 17}) {
        processes.push_back(std::make_shared<JitNames>(Pid{getpid()}, worker.queue(), memory));
        for (std::uint64_t address = 0; address < 300'000; address++) processes.back()->want(address);
        EXPECT_LT(allocated() - before, bound * kMebibyte);
        EXPECT_EQ(processes.back()->notes().size(), 1);
    }
}

}  // namespace
}  // namespace heaptap::test
