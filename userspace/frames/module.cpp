#include "frames/module.h"

namespace heaptap {

Module::Module(ModuleId id, std::string path, std::shared_ptr<const ElfFile> file, const DebugSearch& search)
    : id_(id), path_(std::move(path)), file_(std::move(file)) {
    if (file_) symbolizer_.emplace(file_, search);
}

std::vector<Frame> Module::frames_at(std::uint32_t file_offset) {
    const std::optional<std::uint64_t> address = file_ ? file_->address_of(file_offset) : std::nullopt;
    if (!address) return {{.module = path_}};

    const std::scoped_lock lock(mutex_);
    auto known = locations_.find(file_offset);
    if (known == locations_.end()) {
        known = locations_.emplace(file_offset, symbolizer_->locate(*address)).first;
        last_lookup_ = now();
    }
    std::vector<Frame> frames;
    for (const SourceFrame& source : known->second.frames) {
        frames.push_back({.function = source.function,
                          .file = source.file,
                          .line = source.line,
                          .module = path_,
                          .build_id = file_->build_id(),
                          .offset = address,
                          .function_offset = known->second.function_address,
                          .inlined = &source != &known->second.frames.back()});
    }
    return frames;
}

void Module::release_memory_unused_since(Instant time) {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock || !last_lookup_ || *last_lookup_ > time) return;
    symbolizer_->release_memory();
    last_lookup_.reset();
}

}  // namespace heaptap
