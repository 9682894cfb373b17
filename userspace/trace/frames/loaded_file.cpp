#include "trace/frames/loaded_file.h"

#include <fmt/core.h>

#include <algorithm>

namespace heaptap {

LoadedFile::LoadedFile(const Programs& programs, std::shared_ptr<Module> module, FileFacts facts,
                       const FileMemory& memory)
    : programs_(programs),
      module_(std::move(module)),
      handle_(facts.files.file),
      table_memory_(memory.unwind_tables),
      plan_(std::move(facts.plan)),
      problem_(std::move(facts.header.refusal)) {
    if (table_memory_.take(facts.unwind_table.size() * sizeof(unwind_row))) {
        unwind_table_ = std::move(facts.unwind_table);
    } else {
        facts.failure = {fmt::format("the {} MiB that heaptap keeps for unwind tables were full",
                                     table_memory_.capacity_in_mebibytes())};
    }
    if (module_) {
        if (facts.failure) {
            problem_ = fmt::format("{} could not be read{}: {}", module_->path(), handle_ ? " in full" : "",
                                   facts.failure->reason);
        }
        if (problem_) module_->note(*problem_ + ".");
        module_->open(std::move(facts.files), std::move(facts.copy));
    }
    uploaded_ = upload_table();
    if (!uploaded_) erase_table();
}

LoadedFile::~LoadedFile() {
    for (const FileKey key : keys_) programs_.modules().erase(key);
    erase_table();
    if (module_) module_->close();
}

std::span<const Segment> LoadedFile::segments() const {
    return module_ ? std::span(module_->header().segments) : std::span<const Segment>();
}

bool LoadedFile::upload_table() {
    for (std::span rows(unwind_table_); !rows.empty(); chunks_++) {
        const auto some = rows.first(std::min<std::size_t>(rows.size(), ROWS_PER_CHUNK));
        unwind_chunk chunk{};
        std::copy(some.begin(), some.end(), chunk.rows);
        if (!programs_.unwind_chunks().put({.module = raw(module_->id()), .index = chunks_}, chunk)) return false;
        rows = rows.subspan(some.size());
    }
    return true;
}

void LoadedFile::erase_table() {
    while (chunks_ > 0) programs_.unwind_chunks().erase({.module = raw(module_->id()), .index = --chunks_});
}

bool LoadedFile::published_as(FileKey key) const {
    const std::scoped_lock lock(keys_mutex_);
    return std::ranges::count(keys_, key) != 0;
}

// If the BPF tables are full, the file stays unpublished. Its walks are then finished in user space, slowly but fully.
void LoadedFile::publish(FileKey key) {
    const module_entry entry{.id = module_ ? raw(module_->id()) : 0,
                             .rows = static_cast<std::uint32_t>(unwind_table_.size())};
    const std::scoped_lock lock(keys_mutex_);
    if (uploaded_ && programs_.modules().put(key, entry) && std::ranges::count(keys_, key) == 0) keys_.push_back(key);
}

}  // namespace heaptap
