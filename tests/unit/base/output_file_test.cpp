#include "base/output_file.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <array>
#include <csignal>
#include <thread>

#include "base/error.h"
#include "support/paths.h"

namespace heaptap::test {
namespace {

namespace fs = std::filesystem;

class OutputFileTest : public testing::Test {
  protected:
    [[nodiscard]] auto entries() const { return std::distance(fs::directory_iterator(folder.path()), {}); }

    static auto refused(const std::string& reason) { return testing::ThrowsMessage<Error>(testing::HasSubstr(reason)); }

    /// Exits with 0 if `action` throws Error. For a child process.
    [[noreturn]] static void exit_by_refusal(const std::function<void()>& action) {
        try {
            action();
        } catch (const Error&) {
            _exit(0);
        }
        _exit(1);
    }

    /// The write stops after four bytes, with SIGXFSZ unless that is ignored.
    void commit_with_little_room() const {
        const rlimit room{4, 4};
        const rlimit no_core{0, 0};
        setrlimit(RLIMIT_FSIZE, &room);
        setrlimit(RLIMIT_CORE, &no_core);
        OutputFile(path).commit("far too long");
    }

    TemporaryFolder folder;
    std::string path = folder / "out.json";
};

TEST_F(OutputFileTest, NothingAppearsBeforeCommit) {
    OutputFile file(path);
    EXPECT_EQ(entries(), 0);
    file.commit("new");
    EXPECT_EQ(read_text(path), "new");
    EXPECT_EQ(entries(), 1);
}

TEST_F(OutputFileTest, AReplacedFileKeepsItsMode) {
    write_text(path, "old and longer");
    fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);
    OutputFile(path).commit("new");
    EXPECT_EQ(read_text(path), "new");
    EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_read | fs::perms::owner_write);
    EXPECT_EQ(entries(), 1);
}

TEST_F(OutputFileTest, UnwritablePathsAreRefusedAtOnce) {
    write_text(path, "");
    EXPECT_THAT([&] { return OutputFile(folder.path()); }, refused("it is a folder"));
    EXPECT_THAT([&] { return OutputFile(folder / "missing/out"); }, refused("there is no folder"));
    EXPECT_THAT([&] { return OutputFile(folder / "missing/"); }, refused("there is no folder"));
    EXPECT_THAT([&] { return OutputFile(path + "/out"); }, refused("Not a directory"));
    EXPECT_THAT([&] { return OutputFile(folder / std::string(300, 'x')); }, refused("too long"));
    EXPECT_THAT([] { return OutputFile("/proc/out"); }, refused("takes no new file"));
    EXPECT_THAT([] { return OutputFile("/dev/fd/999"); }, refused("not open for writing"));
    EXPECT_THAT([] { return OutputFile(""); }, refused("empty"));
}

TEST_F(OutputFileTest, AReadOnlyFolderIsRefused) {
    constexpr uid_t kNobody = 65534;
    chmod(folder.path().c_str(), 0555);
    const auto open_unprivileged = [&] {
        if (geteuid() != 0 || setuid(kNobody) == 0) const OutputFile file(path);
    };
    EXPECT_EXIT(exit_by_refusal(open_unprivileged), testing::ExitedWithCode(0), "");
}

TEST_F(OutputFileTest, TheOldFileSurvivesAFailedOrKilledWrite) {
    write_text(path, "old");
    const auto fail = [&] {
        std::signal(SIGXFSZ, SIG_IGN);
        commit_with_little_room();
    };
    EXPECT_EXIT(exit_by_refusal(fail), testing::ExitedWithCode(0), "");
    EXPECT_EQ(entries(), 1);
    EXPECT_EXIT(commit_with_little_room(), testing::KilledBySignal(SIGXFSZ), "");
    EXPECT_EQ(read_text(path), "old");
}

TEST_F(OutputFileTest, ALinkStaysALink) {
    fs::create_symlink("out.json", folder / "link");
    for (const char* contents : {"through a dangling link", "through a whole one"}) {
        const auto before = entries();
        OutputFile file(folder / "link");
        EXPECT_EQ(entries(), before);
        file.commit(contents);
        EXPECT_EQ(read_text(path), contents);
        EXPECT_TRUE(fs::is_symlink(folder / "link"));
    }
}

TEST_F(OutputFileTest, ALinkThatAppearsMidwayIsNotFollowedUnchecked) {
    const std::string fifo = folder / "fifo";
    ASSERT_EQ(mkfifo(fifo.c_str(), 0600), 0);
    const Fd reader(open(fifo.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    const std::jthread flicker([&](const std::stop_token& token) {
        while (!token.stop_requested()) {
            [[maybe_unused]] const int made = symlink("fifo", path.c_str());
            unlink(path.c_str());
        }
    });
    // Whoever sees no file, and then follows the link after all, replaces the FIFO.
    for (int round = 0; round < 500; round++) {
        try {
            OutputFile(path).commit("");
        } catch (const Error&) {
            // The link came or went, and that was noticed.
        }
        ASSERT_TRUE(fs::is_fifo(fifo)) << "round " << round;
    }
}

TEST_F(OutputFileTest, ANamePlantedMeanwhileGetsNothing) {
    const mode_t mask = umask(077);
    OutputFile file(path);
    write_text(path, "");
    fs::permissions(path, fs::perms{0666});
    file.commit("secret");
    umask(mask);
    EXPECT_EQ(fs::status(path).permissions(), fs::perms{0600});

    ASSERT_EQ(mkfifo((folder / "fifo").c_str(), 0600), 0);
    OutputFile piped(folder / "fifo");
    write_text(path, "");
    fs::rename(path, folder / "fifo");
    EXPECT_THAT([&] { piped.commit("secret"); }, refused("has taken its place"));
    EXPECT_EQ(read_text(folder / "fifo"), "");
}

TEST_F(OutputFileTest, StandardOutputKeepsItsOffset) {
    const auto write_thrice = [&] {
        dup2(open(path.c_str(), O_CREAT | O_WRONLY, 0600), STDOUT_FILENO);
        write_standard_output("one ");
        OutputFile("/dev/stdout").commit("two ");
        write_standard_output("three");
        _exit(0);
    };
    EXPECT_EXIT(write_thrice(), testing::ExitedWithCode(0), "");
    EXPECT_THAT(read_text(path), testing::EndsWith("one two three"));
}

TEST_F(OutputFileTest, ARedirectedDescriptorIsAppendedTo) {
    write_text(path, "before ");
    const Fd log(open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
    OutputFile(fmt::format("/dev/fd/{}", log.get())).commit("after");
    EXPECT_EQ(read_text(path), "before after");
}

TEST_F(OutputFileTest, AFifoNeedsNoReaderUntilCommit) {
    ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
    OutputFile file(path);
    const Fd reader(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    file.commit("piped");
    std::array<char, 16> received{};
    EXPECT_EQ(read(reader.get(), received.data(), received.size()), 5);
    EXPECT_EQ(read(reader.get(), received.data(), received.size()), 0);
}

TEST_F(OutputFileTest, DevicesAreWrittenInPlace) {
    OutputFile("/dev/null").commit("gone");
    EXPECT_TRUE(fs::is_character_file("/dev/null"));
    EXPECT_THAT([] { OutputFile("/dev/full").commit("x"); }, refused("No space left"));
}

}  // namespace
}  // namespace heaptap::test
