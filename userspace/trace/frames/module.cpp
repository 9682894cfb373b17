#include "trace/frames/module.h"

#include <fmt/core.h>

namespace heaptap {

Module::Module(ModuleId id, std::string path, FileHeader header, std::shared_ptr<NameQueue> queue,
               const FileMemory& memory)
    : NameTable(std::move(path), std::move(queue), memory.file_names),
      id_(id),
      header_(std::move(header)),
      copy_memory_(memory.copies) {}

void Module::open(NamingFiles files, SharedHandle copy) {
    const auto held = lock();
    reopen();
    copy_memory_.give_back();
    files_ = std::move(files);
    if (copy && copy_memory_.take(copy->size())) files_.file = std::move(copy);
}

void Module::release_files() {
    files_ = {};
    copy_memory_.give_back();
}

void Module::note(const std::string& sentence) {
    const auto held = lock();
    add_note(sentence);
}

Frame Module::bare_frame(std::uint64_t file_offset) const {
    const std::optional<std::uint64_t> address = header_.address_of(file_offset);
    return {.module = path(), .build_id = address ? header_.build_id : std::nullopt, .offset = address};
}

NameTable::Lookup Module::look_up(FileInspector& inspector, std::span<const std::uint64_t> file_offsets) {
    auto held = lock();
    NamingFiles files = files_;
    held.unlock();
    if (!files.file || !symbols_usable_) return {};
    if (files.debug_file && files.debug_file->changed()) files = {.file = files.file};

    std::vector<std::uint64_t> addresses;
    addresses.reserve(file_offsets.size());
    for (const std::uint64_t offset : file_offsets) addresses.push_back(header_.address_of(offset).value_or(0));
    auto [locations, failure] = inspector.name(files, addresses, dwarf_usable_);
    if (!failure) return {.locations = std::move(locations)};

    const bool has_symbols = !locations.empty();
    if (failure->lasting) (has_symbols ? dwarf_usable_ : symbols_usable_) = false;
    return {.locations = std::move(locations),
            .note = fmt::format("Frames in {} lack {}: {}.", path(), has_symbols ? "source lines" : "names",
                                failure->reason),
            .note_lasts = failure->lasting || has_symbols};
}

}  // namespace heaptap
