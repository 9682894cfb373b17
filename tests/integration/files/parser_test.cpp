// What a parser may do, and what becomes of a file whose parser fails.
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <future>

#include "helpers.h"
#include "system/helper/sandbox.h"

namespace heaptap::test {
namespace {

using testing::HasSubstr;

/// Demangling it takes 2 to the power of 60 steps.
std::string endless_name() { return "_Z1f" + doubling_type(60); }

class EndlessParser : public testing::Test {
  protected:
    std::future<FileInspector::Names> start_naming(FileInspector& inspector) const {
        return std::async([&] {
            return inspector.name({.file = handle_of(descriptor_path(file_->fd()))},
                                  std::array{symbol_named(*file_, endless_name()).st_value});
        });
    }

    static pid_t confined_parser() {
        pid_t parser = 0;
        EXPECT_TRUE(eventually([&] {
            for (const Pid descendant : descendants_of(Pid{getpid()})) {
                const pid_t pid = raw(descendant);
                if (status_of(pid, "Name") == "heaptap-parser" && status_of(pid, "Seccomp") == "2") parser = pid;
            }
            return parser != 0;
        }));
        if (parser == 0) throw std::runtime_error("no parser was started");
        return parser;
    }

    static void expect_that_only_this_file_loses(FileInspector& inspector, std::future<FileInspector::Names> naming,
                                                 const std::string& reason) {
        const FileInspector::Names lost = naming.get();
        EXPECT_TRUE(lost.locations.empty());
        EXPECT_THAT(lost.failure.value_or(Failure()).reason, HasSubstr(reason));
        const Call call = calls_of(program_path("binary_shop")).at("main");
        const auto other = inspector.name({.file = handle_of(program_path("binary_shop"))}, std::array{call.address});
        ASSERT_EQ(other.locations.size(), 1);
        EXPECT_EQ(other.locations[0].frames[0].line, call.line);
    }

  private:
    File file_ = assemble(fmt::format("function {0}; ret; end {0}", endless_name()));
};

TEST_F(EndlessParser, HasNoRightsAndItsCrashCostsOnlyItsFile) {
    FileInspector inspector(FileInspector::kNameLimits);
    auto naming = start_naming(inspector);
    const pid_t parser = confined_parser();
    EXPECT_EQ(status_of(parser, "Uid"), "65534\t65534\t65534\t65534");
    EXPECT_EQ(status_of(parser, "CapPrm"), "0000000000000000");
    EXPECT_EQ(status_of(parser, "NoNewPrivs"), "1");
    kill(parser, SIGKILL);
    expect_that_only_this_file_loses(inspector, std::move(naming), "ended by signal 9");
}

TEST_F(EndlessParser, RunsOutOfTime) {
    FileInspector inspector({.memory_bytes = 64 * kMebibyte, .cpu_seconds = 1});
    expect_that_only_this_file_loses(inspector, start_naming(inspector), "took more than");
}

TEST_F(EndlessParser, IsGivenUpWhenItStandsStill) {
    FileInspector inspector(FileInspector::kNameLimits);
    auto naming = start_naming(inspector);
    const pid_t parser = confined_parser();
    kill(parser, SIGSTOP);
    expect_that_only_this_file_loses(inspector, std::move(naming), "standstill");
    EXPECT_TRUE(eventually([&] { return status_of(parser, "VmRSS").empty(); }));
}

TEST_F(EndlessParser, IsCancelledFromAnotherThread) {
    FileInspector inspector(FileInspector::kNameLimits);
    auto naming = start_naming(inspector);
    const pid_t parser = confined_parser();
    inspector.cancel();
    EXPECT_EQ(naming.get().failure.value_or(Failure()).reason, "heaptap is stopping");
    EXPECT_EQ(start_naming(inspector).get().failure.value_or(Failure()).reason, "heaptap is stopping");
    EXPECT_TRUE(eventually([&] { return status_of(parser, "VmRSS").empty(); }));
}

TEST(Confinement, LeavesNothingButComputingAndTheKeptDescriptors) {
    const TemporaryFolder folder;
    write_text(folder / "readable", "x");
    std::filesystem::permissions(folder.path(), std::filesystem::perms::all);
    const std::string path = folder / "readable";
    const Fd kept(memfd_create("kept", 0));
    const Fd other(memfd_create("other", 0));
    const pid_t child = fork();
    if (child == 0) {
        if (!confine({kept.get()}, {.memory_bytes = 16 * kMebibyte, .cpu_seconds = 60})) _exit(1);
        const auto can_map = [](std::size_t size, int kind) {
            return mmap(nullptr, size, PROT_READ | PROT_WRITE, kind | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
        };
        const std::vector<std::pair<const char*, bool>> attempts = {
            {"map", can_map(kMebibyte, MAP_PRIVATE)},        {"map too much", can_map(32 * kMebibyte, MAP_PRIVATE)},
            {"map shared", can_map(kMebibyte, MAP_SHARED)},  {"open", open(path.c_str(), O_RDONLY) >= 0},
            {"socket", socket(AF_INET, SOCK_DGRAM, 0) >= 0}, {"signal", kill(0, 0) == 0},
            {"rewind", lseek(kept.get(), 0, SEEK_SET) == 0}, {"write to another", write(other.get(), "x", 1) == 1},
        };
        for (const auto& [name, succeeded] : attempts) {
            if (succeeded && write(kept.get(), name, std::strlen(name)) < 0) _exit(2);
        }
        _exit(0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
    EXPECT_EQ(read_text(descriptor_path(kept.get())), "map");
}

TEST(Parser, KeepsTheSymbolsOfAFileWhoseDwarfIsTooMuch) {
    const File file = assemble("function f; ret; end f; .section .debug_info; .zero 16000000",
                               {"-Wl,--compress-debug-sections=zlib"});
    FileInspector inspector({.memory_bytes = 8 * kMebibyte, .cpu_seconds = 60});
    const auto names =
        inspector.name({.file = handle_of(descriptor_path(file->fd()))}, std::array{symbol_named(*file, "f").st_value});
    ASSERT_EQ(names.locations.size(), 1);
    EXPECT_EQ(names.locations[0].frames[0].function, "f");
    EXPECT_EQ(names.failure.value_or(Failure()).reason, "parsing it takes more than 8 MiB");
}

TEST(Parser, RefusesAFileForAnotherMachine) {
    const File file = edited(program_path("binary_shop"), [](std::string& bytes) {
        overwrite(bytes, offsetof(Elf64_Ehdr, e_machine), Elf64_Half{EM_S390});
    });
    FileInspector inspector(FileInspector::kTableLimits);
    EXPECT_THAT(inspector.read_header(handle_of(descriptor_path(file->fd())), "it").header.refusal.value_or(""),
                HasSubstr("it is built for another machine"));
}

}  // namespace
}  // namespace heaptap::test
