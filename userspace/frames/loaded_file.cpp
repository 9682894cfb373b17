#include "frames/loaded_file.h"

#include <algorithm>

namespace heaptap {

LoadedFile::LoadedFile(const Programs& programs, std::shared_ptr<Module> module,
                       std::optional<ReturnProbes> return_probes, std::optional<std::string> problem)
    : programs_(programs),
      module_(std::move(module)),
      return_probes_(return_probes.value_or(ReturnProbes::Forbidden)),
      problem_(std::move(problem)) {
    if (module_ && module_->file()) {
        unwind_table_ = read_unwind_table(*module_->file());
        if (return_probes) plan_ = plan_probes(*module_->file());
    }
    uploaded_ = upload_table();
    if (!uploaded_) erase_table();
}

LoadedFile::~LoadedFile() {
    for (const FileKey key : keys_) programs_.modules().erase(key);
    erase_table();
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

bool LoadedFile::published_as(FileKey key) const { return std::ranges::count(keys_, key) != 0; }

// A file that the kernel has no room for stays unknown there. Its stacks are then finished here: slower, but whole.
void LoadedFile::publish(FileKey key) {
    const module_entry entry{.id = module_ ? raw(module_->id()) : 0,
                             .rows = static_cast<std::uint32_t>(unwind_table_.size())};
    if (uploaded_ && programs_.modules().put(key, entry) && !published_as(key)) keys_.push_back(key);
}

}  // namespace heaptap
