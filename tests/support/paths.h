#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace heaptap::test {

std::string heaptap_path();
/// A program or library that tests/programs/CMakeLists.txt builds.
std::string program_path(std::string_view name);
/// A file of the checkout, given relative to its top.
std::string source_path(std::string_view relative);

std::string read_text(const std::filesystem::path& path);
void write_text(const std::filesystem::path& path, std::string_view text);

/// A new folder, removed with its contents at the end of the scope.
class TemporaryFolder {
  public:
    TemporaryFolder();
    TemporaryFolder(const TemporaryFolder&) = delete;
    TemporaryFolder& operator=(const TemporaryFolder&) = delete;
    ~TemporaryFolder();

    [[nodiscard]] std::string path() const { return path_; }
    std::string operator/(std::string_view name) const { return path_ / name; }

  private:
    std::filesystem::path path_;
};

}  // namespace heaptap::test
