#include "binary/elf/debug_files.h"

#include <dirent.h>
#include <elfutils/libdwelf.h>
#include <zlib.h>

#include <filesystem>
#include <functional>

#include "base/error.h"

namespace heaptap {
namespace {

using File = std::shared_ptr<const ElfFile>;
using Where = SearchRoot;
using Paths = std::vector<std::string>;
using Predicate = std::function<bool(const ElfFile&)>;

constexpr const char* kDebugFolder = "/usr/lib/debug";
constexpr std::uint64_t kChecksumPieceBytes = 16 * kMebibyte;
// Further files in a folder of debug files are not tried.
constexpr std::size_t kMaxFolderEntries = 10'000;

File open_elf(const DebugSearch& search, Where where, const std::string& path) {
    Fd file = search.open(where, path);
    if (!file) return nullptr;
    try {
        return std::make_shared<const ElfFile>(std::move(file), path);
    } catch (const Error&) {
        return nullptr;
    }
}

File first_match(const DebugSearch& search, Where where, const Paths& paths, const Predicate& matches) {
    for (const std::string& path : paths) {
        if (File file = open_elf(search, where, path); file && matches(*file)) return file;
    }
    return nullptr;
}

File first_match_in_roots(const DebugSearch& search, const Paths& paths, const Predicate& matches) {
    const File file = first_match(search, Where::ProcessRoot, paths, matches);
    return file ? file : first_match(search, Where::OwnRoot, paths, matches);
}

std::string build_id_path(const std::string& folder, const std::string& build_id) {
    const std::size_t split = std::min<std::size_t>(2, build_id.size());
    return fmt::format("{}/.build-id/{}/{}.debug", folder, build_id.substr(0, split), build_id.substr(split));
}

std::string folder_of(const ElfFile& file) {
    const std::string folder = std::filesystem::path(file.path()).parent_path();
    return folder.empty() ? "." : folder;
}

bool has_checksum(const ElfFile& file, std::uint32_t expected) {
    uLong checksum = 0;
    for (std::uint64_t offset = 0; offset < file.size(); offset += kChecksumPieceBytes) {
        const ByteSpan piece = file.bytes(offset, std::min(kChecksumPieceBytes, file.size() - offset));
        checksum = crc32_z(checksum, piece.data(), piece.size());
        file.release_pages();
    }
    return checksum == expected;
}

enum class Detail { Stripped, Symbols, Dwarf };

Detail detail_of(const ElfFile& file) {
    if (file.debug_section("info") != nullptr) return Detail::Dwarf;
    return file.section(".symtab") != nullptr ? Detail::Symbols : Detail::Stripped;
}

File find_by_debuglink(const ElfFile& file, const DebugSearch& search) {
    GElf_Word checksum = 0;
    const char* link = dwelf_elf_gnu_debuglink(file.elf().get(), &checksum);
    if (link == nullptr || std::strchr(link, '/') != nullptr) return nullptr;
    const std::string name = link;

    const auto matches = [&](const ElfFile& candidate) {
        if (detail_of(candidate) <= detail_of(file)) return false;
        return file.build_id() && candidate.build_id() ? file.build_id() == candidate.build_id()
                                                       : has_checksum(candidate, checksum);
    };
    const std::string beside = folder_of(file) + "/" + name;
    const Paths usual = {beside, folder_of(file) + "/.debug/" + name, fmt::format("{}/{}", kDebugFolder, beside)};
    if (File found = first_match_in_roots(search, usual, matches)) return found;
    Paths further;
    for (const std::string& folder : search.directories) {
        further.insert(further.end(), {fmt::format("{}/{}", folder, name), fmt::format("{}/{}", folder, beside)});
    }
    return first_match(search, Where::OwnRoot, further, matches);
}

Paths list_folder(const DebugSearch& search, const std::string& folder) {
    Paths paths;
    const std::unique_ptr<DIR, int (*)(DIR*)> entries(fdopendir(search.open(Where::Folder, folder).release()),
                                                      closedir);
    while (entries && paths.size() < kMaxFolderEntries) {
        const dirent* entry = readdir(entries.get());  // NOLINT(concurrency-mt-unsafe): the stream is not shared
        if (entry == nullptr) break;
        paths.push_back(std::filesystem::path(folder) / static_cast<const char*>(entry->d_name));
    }
    return paths;
}

File find_debug_file(const ElfFile& file, const DebugSearch& search) {
    if (detail_of(file) == Detail::Dwarf) return nullptr;
    if (!file.build_id()) return find_by_debuglink(file, search);
    const auto matches = [&](const ElfFile& candidate) {
        return candidate.build_id() == file.build_id() && detail_of(candidate) > detail_of(file);
    };
    File found = first_match_in_roots(search, {build_id_path(kDebugFolder, *file.build_id())}, matches);
    if (!found) found = find_by_debuglink(file, search);
    if (!found) found = find_by_build_id(*file.build_id(), search);
    return found && detail_of(*found) > detail_of(file) ? found : nullptr;
}

File find_shared_debug_file(const ElfFile& file, const DebugSearch& search) {
    const SharedDebugLink link = shared_debug_link(file);
    const std::string& name = link.path;
    const std::string& build_id = link.build_id;
    if (build_id.empty()) return nullptr;
    const Paths paths = {std::filesystem::path(folder_of(file)) / name, build_id_path(kDebugFolder, build_id)};
    const auto matches = [&](const ElfFile& candidate) { return candidate.build_id() == build_id; };
    if (File found = first_match_in_roots(search, paths, matches)) return found;
    Paths moved;
    for (const std::string& folder : search.directories) {
        if (name.starts_with(kDebugFolder)) moved.push_back(folder + name.substr(std::strlen(kDebugFolder)));
    }
    const File found = first_match(search, Where::OwnRoot, moved, matches);
    return found ? found : find_by_build_id(build_id, search);
}

/// A package has no build id. Each unit in it is checked against the program's own record of that unit.
File find_package(const ElfFile& file, const File& debug_file, const DebugSearch& search) {
    if ((debug_file ? *debug_file : file).debug_section("addr") == nullptr) return nullptr;
    const auto matches = [](const ElfFile& candidate) { return candidate.debug_section("cu_index") != nullptr; };
    const std::string name = std::filesystem::path(file.path()).filename().string() + ".dwp";
    if (File found = first_match_in_roots(search, {file.path() + ".dwp"}, matches)) return found;
    Paths further;
    if (debug_file) further.push_back(folder_of(*debug_file) + "/" + name);
    for (const std::string& folder : search.directories) further.push_back(fmt::format("{}/{}", folder, name));
    return first_match(search, Where::OwnRoot, further, matches);
}

}  // namespace

// Parsed here, because libdw reads this section only after it has decompressed all the others.
SharedDebugLink shared_debug_link(const ElfFile& file) {
    const Elf64_Shdr* link = file.section(".gnu_debugaltlink");
    if (link == nullptr) return {};
    ByteReader reader(file.bytes(link->sh_offset, link->sh_size));
    return {std::string(reader.text()), to_hex(reader.rest())};
}

std::vector<File> find_split_files(const std::string& path, const std::string& program_path,
                                   const DebugSearch& search) {
    const std::filesystem::path name = std::filesystem::path(path).filename();
    Paths paths{path, std::filesystem::path(program_path).parent_path() / name};
    for (const std::string& folder : search.directories) paths.push_back(folder / name);
    std::vector<File> files;
    for (const std::string& each : paths) {
        if (File file = search.open ? open_elf(search, Where::OwnRoot, each) : nullptr) files.push_back(file);
    }
    return files;
}

DebugFiles find_debug_files(const File& file, const DebugSearch& search) {
    const File debug_file = find_debug_file(*file, search);
    return {file, debug_file, find_shared_debug_file(debug_file ? *debug_file : *file, search),
            find_package(*file, debug_file, search)};
}

File find_by_build_id(const std::string& build_id, const DebugSearch& search) {
    if (build_id.empty() || build_id.find_first_not_of("0123456789abcdef") != std::string::npos) return nullptr;
    File best;
    const auto finds_dwarf = [&](const std::string& path) {
        const File file = open_elf(search, Where::OwnRoot, path);
        if (file && file->build_id() == build_id && (!best || detail_of(*file) > detail_of(*best))) best = file;
        return best && detail_of(*best) == Detail::Dwarf;
    };
    for (const std::string& folder : search.directories) {
        if (finds_dwarf(build_id_path(folder, build_id))) break;
        const Paths paths = list_folder(search, folder);
        if (std::any_of(paths.begin(), paths.end(), finds_dwarf)) break;
    }
    return best;
}

}  // namespace heaptap
