#pragma once

#include <fcntl.h>
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>
#include <sstream>

#include "base/untrusted_path.h"
#include "support/binary/files.h"
#include "support/process_tree.h"
#include "system/process/proc_files.h"
#include "trace/files/file_inspector.h"

namespace heaptap::test {

inline SharedHandle handle_of(const std::string& path) {
    return std::make_shared<const FileHandle>(locate_file(AT_FDCWD, path, FinalSymlink::Follow));
}

/// A line of /proc/PID/status, after its name. Empty if the process is gone.
inline std::string status_of(pid_t pid, const std::string& name) {
    const std::string status = "\n" + read_file_start(proc_path(Pid{pid}, "status")).value_or("");
    const std::size_t line = status.find("\n" + name + ":\t");
    if (line == std::string::npos) return {};
    const std::size_t start = line + name.size() + 3;
    return status.substr(start, status.find('\n', start) - start);
}

/// A copy of a program in which `.debug_str` is 400 MiB long, most of it a hole in the file.
inline void write_with_huge_dwarf(const std::string& program, const std::string& path) {
    const File file = open_elf(program);
    Elf64_Shdr strings = *file->debug_section("str");
    const std::size_t index = file->debug_section("str") - file->sections().data();
    std::string bytes = read_text(program);
    bytes += bytes.substr(strings.sh_offset, strings.sh_size);
    strings.sh_offset = file->size();
    strings.sh_size = 400 * kMebibyte;
    overwrite(bytes, file->header().e_shoff + index * sizeof strings, strings);
    write_text(path, bytes);
    std::filesystem::resize_file(path, strings.sh_offset + strings.sh_size);
    std::filesystem::permissions(path, std::filesystem::perms::owner_all);
}

/// A FUSE mount of `source`, in a mount namespace of its own.
class FuseMirror {
  public:
    explicit FuseMirror(const std::string& source)
        : server_({"unshare", "--mount", program_path("fuse_mirror"), source, folder_.path()}) {
        server_.read_line();
    }

    /// As processes in that namespace see it.
    std::string operator/(std::string_view name) const { return folder_ / name; }
    /// As this process can reach it.
    [[nodiscard]] std::string from_outside(std::string_view name) const {
        return proc_path(Pid{server_.pid()}, "root") + folder_ / name;
    }
    /// Runs the words after these in that namespace.
    [[nodiscard]] Arguments entrance() const { return {"nsenter", "--mount", "--target", server_.pid_text()}; }

    void freeze() const {
        server_.signal(SIGSTOP);
        ASSERT_TRUE(eventually([this] { return status_of(server_.pid(), "State").starts_with('T'); }));
    }
    void thaw() const { server_.signal(SIGCONT); }

  private:
    TemporaryFolder folder_;
    Child server_;
};

}  // namespace heaptap::test
