#include "trace/frames/name_table.h"

#include <fmt/core.h>

#include <algorithm>

namespace heaptap {
namespace {

constexpr std::size_t kMaxTableNotes = 4;
// Further addresses have no names, and a note says so.
constexpr std::size_t kMaxTableAddresses = 100'000;
// The size of a hash table item, with its bucket and the allocator's header.
constexpr std::uint64_t kBytesPerAddress = 96;
constexpr std::uint64_t kBytesPerText = 96;

}  // namespace

NameTable::NameTable(std::string path, std::shared_ptr<NameQueue> queue, const MemoryPool& pool)
    : path_(std::move(path)), queue_(std::move(queue)), memory_(pool) {}

bool NameTable::take_memory(std::uint64_t bytes) {
    if (memory_.take(bytes)) return true;
    out_of_memory_ = true;
    return false;
}

void NameTable::want(std::uint64_t address) {
    const auto held = lock();
    if (entries_.size() == kMaxTableAddresses || entries_.contains(address) || !take_memory(kBytesPerAddress)) return;
    entries_[address];
    unnamed_.push_back(address);
}

std::uint64_t NameTable::request_locked() {
    if (unnamed_.empty() || queued_) return requested_;
    queued_ = queue_->push(weak_from_this());
    return queued_ ? ++requested_ : requested_;
}

std::uint64_t NameTable::request() {
    const auto held = lock();
    return request_locked();
}

bool NameTable::await(std::uint64_t request, Instant deadline) const {
    auto held = lock();
    return served_changed_.wait_until(held, deadline, [&] { return served_ >= request; });
}

void NameTable::close() {
    const auto held = lock();
    closed_ = true;
    if (request_locked() == served_) release_files();
}

void NameTable::fill(FileInspector& inspector) {
    auto held = lock();
    queued_ = false;
    const std::uint64_t request = requested_;
    std::vector<std::uint64_t> addresses = std::exchange(unnamed_, {});
    std::ranges::sort(addresses);
    const bool is_last = closed_;
    std::optional<std::string> passing_note;
    std::span<const std::uint64_t> rest(addresses);
    for (std::size_t answered = 1; answered != 0 && !rest.empty(); rest = rest.subspan(answered)) {
        held.unlock();
        const Lookup found = look_up(inspector, rest);
        held.lock();
        if (found.note && (found.note_lasts || is_last)) {
            add_note(*found.note);
        } else if (found.note) {
            passing_note = found.note;
        }
        answered = found.locations.size();
        for (std::size_t index = 0; index < answered; index++) store(rest[index], found.locations[index]);
    }
    unnamed_.insert(unnamed_.end(), rest.begin(), rest.end());
    passing_note_ = std::move(passing_note);
    served_ = request;
    // If the table was closed during this look-up, the files may have changed since, so look up once more.
    if (closed_ && !queued_ && (is_last || request_locked() == served_)) release_files();
    served_changed_.notify_all();
}

void NameTable::store(std::uint64_t address, const SourceLocation& location) {
    if (location.frames.empty()) return unnamed_.push_back(address);
    std::uint64_t bytes = 0;
    for (const SourceFrame& frame : location.frames) {
        bytes += sizeof(Name);
        for (const auto* text : {&frame.function, &frame.file}) {
            if (*text && !texts_.contains(**text)) bytes += kBytesPerText + (*text)->size();
        }
    }
    if (!take_memory(bytes)) return;
    const auto keep = [this](const std::optional<std::string>& text) {
        return text ? &*texts_.insert(*text).first : nullptr;
    };
    Entry& entry = entries_[address];
    entry.function_address = location.function_address;
    entry.names.reserve(location.frames.size());
    for (const SourceFrame& frame : location.frames) {
        entry.names.push_back({keep(frame.function), keep(frame.file), frame.line});
    }
}

std::vector<Frame> NameTable::frames_at(std::uint64_t address) const {
    const auto held = lock();
    const auto found = entries_.find(address);
    const std::size_t count = found == entries_.end() ? 0 : found->second.names.size();
    std::vector<Frame> frames(std::max<std::size_t>(count, 1), bare_frame(address));
    for (std::size_t index = 0; index < count; index++) {
        const Name& name = found->second.names[index];
        Frame& frame = frames[index];
        if (name.function != nullptr) frame.function = *name.function;
        if (name.file != nullptr) frame.file = *name.file;
        frame.line = name.line;
        frame.function_offset = found->second.function_address;
        frame.inlined = index + 1 < count;
    }
    return frames;
}

void NameTable::add_note(const std::string& note) {
    if (notes_.size() < kMaxTableNotes && std::ranges::count(notes_, note) == 0) notes_.push_back(note);
}

std::vector<std::string> NameTable::notes() const {
    const auto held = lock();
    std::vector<std::string> notes = notes_;
    if (passing_note_) notes.push_back(*passing_note_);
    if (entries_.size() == kMaxTableAddresses) {
        notes.push_back(fmt::format("Only the first {} addresses in {} have names.", kMaxTableAddresses, path_));
    }
    if (out_of_memory_) {
        notes.push_back(
            fmt::format("Some frames in {} have no names: the {} MiB that heaptap keeps for names were full.", path_,
                        memory_.capacity_in_mebibytes()));
    }
    return notes;
}

}  // namespace heaptap
