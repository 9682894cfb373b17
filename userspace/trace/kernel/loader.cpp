#include "trace/kernel/loader.h"

#include <basic_bpf.skel.h>
#include <bpf/libbpf.h>
#include <heaptap_bpf.skel.h>

#include <bit>

#include "base/error.h"
#include "base/units.h"
#include "bpf/core/abi.h"
#include "system/arch/addresses.h"
#include "trace/kernel/uprobe_link.h"

namespace heaptap {
namespace {

int print_diagnostics(libbpf_print_level level, const char* format, va_list arguments) {
    return level == LIBBPF_DEBUG ? 0 : std::vfprintf(stderr, format, arguments);
}

/// Both builds have the same programs, tables and globals, so one skeleton serves for either.
BpfObject open_object(bool has_full_helpers) {
    static_assert(offsetof(basic_bpf::basic_bpf__bss, blocks_in_use) ==
                  offsetof(heaptap_bpf::heaptap_bpf__bss, blocks_in_use));
    BpfObject object(static_cast<heaptap_bpf*>(std::calloc(1, sizeof(heaptap_bpf))), heaptap_bpf__destroy);
    if (!object || heaptap_bpf__create_skeleton(object.get()) != 0) throw std::bad_alloc();
    bpf_object_skeleton* skeleton = object->skeleton;
    if (!has_full_helpers) skeleton->data = basic_bpf__elf_bytes(&skeleton->data_sz);
    if (bpf_object__open_skeleton(skeleton, nullptr) != 0)
        throw Error("cannot open the built-in BPF programs: {}", errno_text());
    return object;
}

void choose_programs(const heaptap_bpf& object, const KernelFeatures& features, const ProgramOptions& options) {
    const auto& programs = object.progs;
    const bool sessions = features.probes == ProbeMechanism::Session;
    const bool walks_stacks = options.heap || options.pages || options.kernel_pages;
    const bool hooks_lock = features.code_hook != CodeHook::Tracepoint;
    bpf_program__set_autoload(programs.on_entry, options.heap);
    bpf_program__set_autoload(programs.on_return, options.heap && !sessions);
    bpf_program__set_autoload(programs.on_session, options.heap && sessions);
    bpf_program__set_autoload(programs.on_page_fault, options.pages);
    bpf_program__set_autoload(programs.on_range, options.pages);
    bpf_program__set_autoload(programs.on_range_lock, options.pages && hooks_lock);
    bpf_program__set_autoload(programs.on_kernel_page, options.kernel_pages);
    bpf_program__set_autoload(programs.on_kernel_page_free, options.kernel_pages);
    bpf_program__set_autoload(programs.on_prepare_exec, features.rss_hook == RssHook::Tracepoints);
    bpf_program__set_autoload(programs.on_exit_mmap, features.rss_hook == RssHook::Fentry);
    bpf_program__set_autoload(programs.on_exit_mmap_probe, features.rss_hook == RssHook::Kprobe);
    bpf_program__set_autoload(programs.on_mmap_lock, walks_stacks && !hooks_lock);
    bpf_program__set_autoload(programs.on_write_lock, walks_stacks && hooks_lock);
    for (bpf_program* program : {programs.on_write_lock, programs.on_range_lock}) {
        if (features.code_hook != CodeHook::Fentry) continue;
        bpf_program__set_type(program, BPF_PROG_TYPE_TRACING);
        bpf_program__set_expected_attach_type(program, BPF_TRACE_FENTRY);
        bpf_program__set_attach_target(program, 0, kWriteLockFunction);
    }
    if (features.probes == ProbeMechanism::PerfEvent) return;
    object.bss->links_skip_vfork_children = 1;
    bpf_program__set_expected_attach_type(programs.on_entry, static_cast<bpf_attach_type>(kAttachUprobeMulti));
    bpf_program__set_expected_attach_type(programs.on_return, static_cast<bpf_attach_type>(kAttachUprobeMulti));
    bpf_program__set_expected_attach_type(programs.on_session, static_cast<bpf_attach_type>(kAttachUprobeSession));
}

/// A preallocated map takes the memory of all its entries at once, so the maps with large entries are made smaller.
void preallocate_tables(const heaptap_bpf& object, const ProgramOptions& options) {
    const auto& maps = object.maps;
    const bool walks_stacks = options.heap || options.pages || options.kernel_pages;
    for (bpf_map* map : {maps.threads, maps.unwind_chunks}) bpf_map__set_max_entries(map, walks_stacks ? 4096 : 1);
    for (bpf_map* map : {maps.spills, maps.code_guards}) bpf_map__set_max_entries(map, walks_stacks ? 32768 : 1);
    bpf_map* map = nullptr;
    bpf_object__for_each_map(map, object.obj) {
        bpf_map__set_map_flags(map, bpf_map__map_flags(map) & ~static_cast<__u32>(BPF_F_NO_PREALLOC));
    }
}

/// `HEAPTAP_TABLE_SIZE=NAME:ENTRIES` is how the tests fill a table.
void resize_table_on_request(const heaptap_bpf& object) {
    const char* setting = secure_getenv("HEAPTAP_TABLE_SIZE");
    if (setting == nullptr) return;
    const std::string_view text = setting;
    const std::size_t colon = text.find(':');
    bpf_map* map = bpf_object__find_map_by_name(object.obj, std::string(text.substr(0, colon)).c_str());
    const bool can_fill = map != nullptr && (bpf_map__type(map) == BPF_MAP_TYPE_HASH || map == object.maps.trace_slots);
    if (!can_fill || colon == std::string_view::npos) {
        throw UsageError("HEAPTAP_TABLE_SIZE is '{}'; give a table and its entries, such as threads:4", text);
    }
    bpf_map__set_max_entries(map, parse_size(text.substr(colon + 1)));
}

void size_tables(const heaptap_bpf& object, const KernelFeatures& features, const ProgramOptions& options) {
    constexpr std::uint32_t kRecentIdsPerCpu = 256;  // an LRU map keeps half this many free for each CPU
    bpf_map__set_max_entries(object.maps.blocks, options.block_capacity);
    if (!options.kernel_pages) {
        for (bpf_map* map : {object.maps.kernel_pages, object.maps.kernel_sites}) bpf_map__set_max_entries(map, 1);
    }
    if (!features.has_full_helpers)
        bpf_map__set_max_entries(object.maps.recent_image_ids, kRecentIdsPerCpu * object.bss->cpu_count);
    if (!features.tables_grow) preallocate_tables(object, options);
    resize_table_on_request(object);
}

BpfObject prepare_object(const KernelFeatures& features, const ProgramOptions& options) {
    libbpf_set_print(secure_getenv("HEAPTAP_DEBUG") == nullptr ? nullptr : print_diagnostics);
    BpfObject object = open_object(features.has_full_helpers);
    object->bss->cpu_count = std::min<int>(libbpf_num_possible_cpus(), MAX_CPUS);
    object->bss->page_shift = std::countr_zero(static_cast<unsigned>(getpagesize()));
    object->bss->code_address_mask = user_address_mask();
    object->bss->block_capacity = options.block_capacity;
    size_tables(*object, features, options);
    return object;
}

// Estimated from the layouts in the kernel's kernel/bpf/hashtab.c and arraymap.c.
std::uint64_t bytes_of_empty(const bpf_map* map, std::uint64_t cpus) {
    constexpr std::uint64_t kBucketBytes = 16;
    constexpr std::uint64_t kEntryHeaderBytes = 56;
    const std::uint64_t entries = bpf_map__max_entries(map);
    const std::uint64_t value = bpf_map__value_size(map);
    switch (bpf_map__type(map)) {
        case BPF_MAP_TYPE_HASH:
        case BPF_MAP_TYPE_LRU_HASH: {
            const bool grows = (bpf_map__map_flags(map) & BPF_F_NO_PREALLOC) != 0;
            return std::bit_ceil(entries) * kBucketBytes +
                   (grows ? 0 : entries * (kEntryHeaderBytes + bpf_map__key_size(map) + value));
        }
        case BPF_MAP_TYPE_PERCPU_ARRAY:
            return entries * value * cpus;
        case BPF_MAP_TYPE_RINGBUF:
            return entries;
        default:
            return entries * value;
    }
}

}  // namespace

std::uint64_t table_bytes(const KernelFeatures& features, const ProgramOptions& options) {
    const BpfObject object = prepare_object(features, options);
    std::uint64_t bytes = 0;
    bpf_map* map = nullptr;
    bpf_object__for_each_map(map, object->obj) { bytes += bytes_of_empty(map, object->bss->cpu_count); }
    return bytes;
}

BpfObject load_programs(const KernelFeatures& features, const ProgramOptions& options) {
    BpfObject object = prepare_object(features, options);
    // Not in prepare_object: setting an attach target reads the kernel's BTF, which libbpf frees only after a load.
    choose_programs(*object, features, options);
    const int error = -heaptap_bpf__load(object.get());
    if (error == EPERM && !features.tables_grow) {
        throw CannotTrace(
            "this kernel counts BPF tables as locked memory, and they exceed the limit; give heaptap CAP_SYS_RESOURCE, "
            "or run `ulimit -l unlimited` first");
    }
    if (error != 0) {
        throw CannotTrace(fmt::format(
            "the kernel rejects the BPF programs ({}); they need Linux 5.10 or later, and HEAPTAP_DEBUG=1 shows the "
            "details",
            errno_text(error)));
    }
    return object;
}

}  // namespace heaptap
