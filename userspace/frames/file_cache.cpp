#include "frames/file_cache.h"

#include <fcntl.h>

#include <array>

#include "base/error.h"

namespace heaptap {
namespace {

constexpr Duration kKeptUnused = std::chrono::seconds(30);
constexpr std::size_t kMostKeptUnused = 128;

bool is_elf(const Fd& file) {
    std::array<char, SELFMAG> magic{};
    return pread(file.get(), magic.data(), magic.size(), 0) == SELFMAG &&
           std::string_view(magic.data(), SELFMAG) == ELFMAG;
}

}  // namespace

std::shared_ptr<Module> FileCache::make_module(const std::string& path, std::shared_ptr<const ElfFile> file, int root) {
    const DebugSearch search{.root = Fd(fcntl(root, F_DUPFD_CLOEXEC, 0)), .directories = debug_directories_};
    auto module = std::make_shared<Module>(ModuleId{++last_id_}, path, std::move(file), search);
    modules_[module->id()] = module;
    return module;
}

std::shared_ptr<LoadedFile> FileCache::read(Fd file, FileKey key, const std::string& path, int root) {
    if (!is_elf(file)) return std::make_shared<LoadedFile>(programs_, nullptr, std::nullopt, std::nullopt);
    std::shared_ptr<Module> module = modules_by_key_[key].lock();
    try {
        if (!module) module = make_module(path, std::make_shared<const ElfFile>(std::move(file), path), root);
    } catch (const Error& error) {
        return std::make_shared<LoadedFile>(programs_, make_module(path, nullptr, root), std::nullopt, error.what());
    }
    modules_by_key_[key] = module;
    return std::make_shared<LoadedFile>(programs_, module, return_probes_, std::nullopt);
}

std::shared_ptr<LoadedFile> FileCache::load(Pid thread, int root, const Mapping& mapping) {
    Fd file = open_mapped_file(thread, root, mapping);
    const std::optional<FileKey> key = file ? programs_.identify(file.get()) : std::nullopt;
    if (!key) {
        return std::make_shared<LoadedFile>(programs_, make_module(mapping.path, nullptr, root), std::nullopt,
                                            fmt::format("{} could not be opened", mapping.path));
    }
    Entry& entry = files_[*key];
    entry.last_used = now();
    if (!entry.file) entry.file = read(std::move(file), *key, mapping.path, root);
    entry.file->publish(*key);
    return entry.file;
}

std::shared_ptr<Module> FileCache::find(ModuleId id) const {
    const auto found = modules_.find(id);
    return found == modules_.end() ? nullptr : found->second.lock();
}

void FileCache::trim(Instant time) {
    std::size_t unused = 0;
    for (auto place = files_.begin(); place != files_.end();) {
        Entry& entry = place->second;
        const bool mapped = entry.file.use_count() > 1;
        if (mapped) entry.last_used = time;
        const bool drop = !mapped && (time - entry.last_used > kKeptUnused || ++unused > kMostKeptUnused);
        place = drop ? files_.erase(place) : std::next(place);
    }
    const auto expired = [](const auto& item) { return item.second.expired(); };
    std::erase_if(modules_by_key_, expired);
    std::erase_if(modules_, expired);
    for (const auto& [id, weak] : modules_) {
        if (const auto module = weak.lock()) module->release_memory_unused_since(time - kKeptUnused);
    }
}

}  // namespace heaptap
