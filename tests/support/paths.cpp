#include "support/paths.h"

#include <fstream>
#include <sstream>

#include "base/error.h"

namespace heaptap::test {

std::string heaptap_path() {
    const char* other = secure_getenv("HEAPTAP_UNDER_TEST");
    return other != nullptr ? other : HEAPTAP_BUILD_DIR "/heaptap";
}
std::string program_path(std::string_view name) {
    return fmt::format("{}/tests/programs/{}", HEAPTAP_PROGRAMS_BUILD, name);
}
std::string source_path(std::string_view relative) { return fmt::format("{}/{}", HEAPTAP_SOURCE_DIR, relative); }

std::string read_text(const std::filesystem::path& path) {
    const std::ifstream file(path, std::ios::binary);
    if (!file) throw Error("cannot read {}", path.string());
    std::ostringstream text;
    text << file.rdbuf();
    return text.str();
}

void write_text(const std::filesystem::path& path, std::string_view text) {
    std::ofstream file(path, std::ios::binary);
    if (!(file << text).flush()) throw Error("cannot write {}", path.string());
}

TemporaryFolder::TemporaryFolder() {
    std::string pattern = std::filesystem::temp_directory_path() / "heaptap-test-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) throw Error("cannot make {}: {}", pattern, errno_text());
    path_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
}

}  // namespace heaptap::test
