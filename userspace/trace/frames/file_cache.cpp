#include "trace/frames/file_cache.h"

#include "base/error.h"
#include "trace/frames/kernel_names.h"

namespace heaptap {
namespace {

constexpr Duration kKeptUnused = std::chrono::seconds(30);
// Long enough for the stacks that still refer to it to arrive.
constexpr Duration kKeptDeleted = std::chrono::seconds(1);
// Unmapped files beyond this number are dropped at once.
constexpr std::size_t kMaxKeptUnused = 128;

}  // namespace

FileCache::FileCache(const Programs& programs, bool plans_probes, std::vector<std::string> debug_directories)
    : programs_(programs),
      plans_probes_(plans_probes),
      kernel_names_(std::make_shared<KernelNames>(name_worker_.queue(), memory_)),
      inspector_(FileInspector::kTableLimits, std::move(debug_directories)) {}

std::shared_ptr<LoadedFile> FileCache::load(Pid thread, int root, const Mapping& mapping) {
    const std::scoped_lock loading(loading_);
    const FileInspector::Located located = inspector_.locate(thread, root, mapping, programs_.file_key_program());
    FileFacts facts;
    std::optional<FileKey> key;
    if (located.file) {
        key = FileKey{located.key};
        if (auto known = reuse(*key)) return known;
        if (!located.is_elf) return add(nullptr, {}, key);
        facts = inspector_.read_file(located.file, mapping.path, root, plans_probes_);
        // Leave a transient failure uncached, unless the file has probe plans: a second load would probe it twice.
        if (facts.failure && !facts.failure->lasting && facts.plan.plans.empty()) key.reset();
    } else {
        const bool is_gone = located.error == ENOENT;
        facts.failure = located.failure.value_or(Failure{is_gone ? "it was gone already" : errno_text(located.error)});
    }
    std::shared_ptr<Module> module = module_for(mapping.path, facts, key);
    return add(std::move(module), std::move(facts), key);
}

std::shared_ptr<LoadedFile> FileCache::reuse(FileKey key) {
    const std::scoped_lock lock(mutex_);
    const auto found = files_.find(key);
    if (found == files_.end()) return nullptr;
    found->second.last_used = now();
    found->second.file->publish(key);
    return found->second.file;
}

std::shared_ptr<Module> FileCache::module_for(const std::string& path, const FileFacts& facts,
                                              std::optional<FileKey> key) {
    const std::scoped_lock lock(mutex_);
    // The BPF programs cache unwind rules by module, so one id must always stand for the same table.
    const bool reusable = key && !facts.unwind_table.empty();
    std::shared_ptr<Module> module = reusable ? modules_by_key_[*key].lock() : nullptr;
    if (module) return module;
    module = std::make_shared<Module>(ModuleId{++last_id_}, path, facts.header, name_worker_.queue(), memory_);
    modules_[module->id()] = module;
    if (reusable) modules_by_key_[*key] = module;
    return module;
}

std::shared_ptr<LoadedFile> FileCache::add(std::shared_ptr<Module> module, FileFacts facts,
                                           std::optional<FileKey> key) {
    auto file = std::make_shared<LoadedFile>(programs_, std::move(module), std::move(facts), memory_);
    if (!key) return file;
    const std::scoped_lock lock(mutex_);
    files_[*key] = {file, now()};
    file->publish(*key);
    return file;
}

std::shared_ptr<Module> FileCache::find(ModuleId id) const {
    const std::scoped_lock lock(mutex_);
    const auto found = modules_.find(id);
    return found == modules_.end() ? nullptr : found->second.lock();
}

void FileCache::trim(Instant time) {
    const std::scoped_lock lock(mutex_);
    std::size_t unused = 0;
    for (auto place = files_.begin(); place != files_.end();) {
        Entry& entry = place->second;
        const bool mapped = entry.file.use_count() > 1;
        if (mapped) entry.last_used = time;
        const Duration idle = time - entry.last_used;
        const bool deleted = idle > kKeptDeleted && entry.file->handle() && entry.file->handle()->deleted();
        const bool drop = !mapped && (deleted || idle > kKeptUnused || ++unused > kMaxKeptUnused);
        place = drop ? files_.erase(place) : std::next(place);
    }
    const auto expired = [](const auto& item) { return item.second.expired(); };
    std::erase_if(modules_by_key_, expired);
    std::erase_if(modules_, expired);
}

}  // namespace heaptap
