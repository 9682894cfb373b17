#include "heap/runtimes/runtime.h"

#include "base/error.h"
#include "heap/allocators/allocators.h"
#include "heap/runtimes/go/go.h"
#include "heap/runtimes/hotspot/hotspot.h"
#include "heap/runtimes/php/php.h"
#include "heap/runtimes/python/python.h"
#include "heap/runtimes/ruby/ruby.h"
#include "heap/runtimes/v8/v8.h"

namespace heaptap {
namespace {

// These runtimes are recognised only by their file names.
constexpr Runtime kDotNet{.title = ".NET", .file_stems = {"libcoreclr"}};
constexpr Runtime kErlang{.title = "Erlang", .file_stems = {"beam.smp"}};
constexpr Runtime kPerl{.library = "libperl."};

template <typename Predicate>
const FrameReader* find_frame_reader(const Predicate& is_wanted) {
    for (const Runtime* runtime : known_runtimes()) {
        if (runtime->frames != nullptr && is_wanted(*runtime->frames)) return runtime->frames;
    }
    return nullptr;
}

}  // namespace

std::span<const Runtime* const> known_runtimes() {
    static constexpr std::array kRuntimes{&go::kRuntime,     &hotspot::kRuntime, &v8::kRuntime,
                                          &python::kRuntime, &ruby::kRuntime,    &php::kRuntime,
                                          &kDotNet,          &kErlang,           &kPerl};
    return kRuntimes;
}

std::vector<std::unique_ptr<HeapLayout>> find_all_heaps(MemoryReader& memory) {
    std::vector<std::unique_ptr<HeapLayout>> heaps;
    const auto add = [&](const auto find) {
        if (find != nullptr) std::ranges::move(find(memory), std::back_inserter(heaps));
    };
    for (const Allocator& allocator : known_allocators()) add(allocator.find_heaps);
    for (const Runtime* runtime : known_runtimes()) add(runtime->find_heaps);
    return heaps;
}

const RuntimePart* runtime_part_named(std::string_view name) {
    for (const Runtime* runtime : known_runtimes()) {
        const auto found = std::ranges::find(runtime->parts, name, &RuntimePart::name);
        if (found != runtime->parts.end()) return *found;
    }
    return nullptr;
}

const FrameReader& frame_reader(runtime_kind kind) {
    const FrameReader* found = find_frame_reader([&](const FrameReader& reader) { return reader.kind == kind; });
    if (found == nullptr) throw Error("no runtime is of kind {}", raw(kind));
    return *found;
}

const FrameReader* frame_reader_of(generated_kind kind) {
    return find_frame_reader(
        [&](const FrameReader& reader) { return reader.first_code <= kind && kind <= reader.last_code; });
}

std::uint32_t runtimes_in(const ElfFile& file) {
    const DefinedSymbols symbols(file);
    std::uint32_t found = 0;
    for (const Runtime* runtime : known_runtimes()) {
        if (runtime->frames != nullptr && symbols.find(runtime->frames->mark))
            found |= RUNTIME_BIT(runtime->frames->kind);
    }
    return found;
}

}  // namespace heaptap
