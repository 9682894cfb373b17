#include "system/helper/file_broker.h"

namespace heaptap {
namespace {

// Far more than the programs that a child opens, with their debug files.
constexpr std::size_t kMaxKnownFiles = 4096;

}  // namespace

bool FileBroker::add_program(int file) {
    const auto outline = guard_.touch(StallGuard::file_system_of(file), [file] { return read_outline(file); });
    if (outline) add(*outline);
    return outline.has_value();
}

void FileBroker::add_build_id(const std::string& build_id) {
    if (!build_id.empty() && build_ids_.size() < kMaxKnownFiles) build_ids_.insert(build_id);
}

void FileBroker::add(const ElfOutline& outline) {
    add_build_id(outline.build_id);
    add_build_id(outline.shared_build_id);
    if (!outline.link_name.empty() && link_checksums_.size() < kMaxKnownFiles)
        link_checksums_.emplace(outline.link_name, outline.link_checksum);
    has_split_programs_ |= outline.has_address_table;
}

bool FileBroker::admit(int file, const std::string& path) {
    const std::optional<ElfOutline> outline = read_outline(file);
    if (!outline) return false;
    // Matching split units to their program would need DWARF parsing, so accept any. They unlock no further file.
    if (outline->has_split_units && has_split_programs_) return true;
    if (!build_ids_.contains(outline->build_id)) {
        const auto [first, last] = link_checksums_.equal_range(path.substr(path.rfind('/') + 1));
        const auto has_checksum = [](std::uint32_t checksum) {
            return [checksum](const auto& link) { return link.second == checksum; };
        };
        if (first == last || std::none_of(first, last, has_checksum(checksum_of_file(file)))) return false;
    }
    add(*outline);
    return true;
}

Fd FileBroker::admitted(Fd program) {
    if (program && add_program(program.get())) return program;
    guard_.close(std::move(program));
    return {};
}

Fd FileBroker::open_mapped(std::optional<Pid> thread, const Mapping& mapping, int root) {
    if (!mapped_.contains({mapping.path, mapping.inode}) && !mapped_.contains({mapping.path, 0})) return {};
    if (!thread) return open_program(mapping.path);
    const Fd handle = locate_mapped(*thread, mapping, root, guard_);
    if (!handle) return {};
    return admitted(
        guard_.touch(StallGuard::file_system_of(handle.get()), [&] { return open_regular_file(handle.get()); }));
}

Fd FileBroker::open_debug_file(SearchRoot where, const std::string& path, int root) {
    if (where == SearchRoot::Folder) {
        if (std::ranges::count(folders_, path) == 0) return {};
        return guard_.touch(StallGuard::folder_of(AT_FDCWD, path + "/"),
                            [&] { return Fd(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)); });
    }
    Fd file = open_elf_at(where == SearchRoot::ProcessRoot ? root : AT_FDCWD, path, guard_);
    if (file && guard_.touch(StallGuard::file_system_of(file.get()), [&] { return admit(file.get(), path); }))
        return file;
    guard_.close(std::move(file));
    return {};
}

}  // namespace heaptap
