#include "trace/kernel/programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <heaptap_bpf.skel.h>
#include <sys/mman.h>

#include <array>
#include <atomic>

#include "base/error.h"
#include "trace/kernel/cookie_stub.h"
#include "trace/kernel/perf_event.h"

namespace heaptap {
namespace {

std::optional<std::uint32_t> run_once(const bpf_program* program, std::uint64_t argument = 0) {
    bpf_test_run_opts options{.sz = sizeof options, .ctx_in = &argument, .ctx_size_in = sizeof argument};
    if (bpf_prog_test_run_opts(bpf_program__fd(program), &options) != 0) return std::nullopt;
    return options.retval;
}

Table<Pid, image_entry> images_of(const heaptap_bpf& object) {
    return Table<Pid, image_entry>(bpf_map__fd(object.maps.images));
}

template <typename Key, typename Value>
Table<Key, Value> table(const bpf_map* map) {
    return Table<Key, Value>(bpf_map__fd(map));
}

template <typename Key, typename Value>
bool put_or_erase(const bpf_map* map, const Key& key, const std::optional<Value>& value) {
    if (value) return table<Key, Value>(map).put(key, *value);
    table<Key, Value>(map).erase(key);
    return true;
}

template <typename Key, typename Value>
std::vector<std::pair<Key, Value>> entries_of(const bpf_map* map) {
    std::vector<std::pair<Key, Value>> entries;
    table<Key, Value>(map).for_each([&](const Key& key, const Value& value) { entries.emplace_back(key, value); });
    return entries;
}

/// How often the kernel skipped a program because another run of it was under way on that CPU. Raw tracepoints can be
/// preempted from Linux 7.0 (commits a46023d5616e and f7d327654b88), so that happens without any recursion.
std::uint64_t skipped_runs(const bpf_program* program) {
    bpf_prog_info info{};
    std::uint32_t length = sizeof info;
    if (bpf_program__autoload(program)) bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &length);
    return info.recursion_misses;
}

bpf_link* attach_program(const bpf_program* program, const heaptap_bpf& object, CodeHook hook) {
    const bool hooks_lock = program == object.progs.on_write_lock || program == object.progs.on_range_lock;
    if (!hooks_lock) return bpf_program__attach(program);
    return hook == CodeHook::Kprobe ? bpf_program__attach_kprobe(program, false, kWriteLockFunction)
                                    : bpf_program__attach_trace(program);
}

template <typename Key>
void add_selector(const bpf_map* map, const Key& key) {
    if (!Table<Key, std::uint8_t>(bpf_map__fd(map)).put(key, 1)) {
        throw UsageError("too many selectors; the limit is {} of each kind", int{MAX_SELECTORS});
    }
}

}  // namespace

Programs::Programs(const KernelFeatures& features, const ProgramOptions& options)
    : features_(features), object_(load_programs(features, options)) {
    if (!run_once(object_->progs.learn_host)) throw Error("cannot run a BPF program: {}", errno_text());

    if (options.heap) breakpoints_ = BreakpointTable::create();
    if (options.heap && !features.has_full_helpers) {
        for (const LinkKind kind : {LinkKind::PerfEvent, LinkKind::PerfEventReturn}) {
            if (!table<std::uint32_t, int>(object_->maps.probe_handlers).put(raw(kind), uprobe_program(kind)))
                throw Error("cannot enter a BPF program in its table: {}", errno_text());
        }
    }

    const std::size_t slot_count = bpf_map__max_entries(object_->maps.trace_slots);
    void* memory = mmap(nullptr, slot_count * sizeof(trace_slot), PROT_READ | PROT_WRITE, MAP_SHARED,
                        bpf_map__fd(object_->maps.trace_slots), 0);
    if (memory == MAP_FAILED) throw Error("cannot map the table of traces: {}", errno_text());
    slots_ = {static_cast<trace_slot*>(memory), slot_count};
}

Programs::~Programs() { munmap(slots_.data(), slots_.size_bytes()); }

std::uint32_t Programs::cpu_count() const { return object_->bss->cpu_count; }

void Programs::start_following(const Selection& selection) {
    for (const Pid pid : selection.pids) add_selector(object_->maps.selected_pids, pid);
    for (const std::uint64_t cgroup : selection.cgroups) add_selector(object_->maps.selected_cgroups, cgroup);
    for (const std::string& comm : selection.comms) {
        std::array<char, COMM_BYTES> key{};
        comm.copy(key.data(), key.size() - 1);
        add_selector(object_->maps.selected_comms, key);
    }
    object_->bss->select_all = selection.all;
    object_->bss->select_by_name = !selection.comms.empty();
    object_->bss->select_by_cgroup = !selection.cgroups.empty();
    object_->bss->select_descendants = selection.descendants;
    object_->bss->watch_all = selection.watch_all;

    // Attach the exit hooks before fork and exec, so that no image begins whose end could be missed.
    const auto& programs = object_->progs;
    auto& links = object_->links;
    for (const auto& [program, link] : {std::pair{programs.on_exit_mmap, &links.on_exit_mmap},
                                        {programs.on_exit_mmap_probe, &links.on_exit_mmap_probe},
                                        {programs.on_prepare_exec, &links.on_prepare_exec},
                                        {programs.on_mmap_lock, &links.on_mmap_lock},
                                        {programs.on_write_lock, &links.on_write_lock},
                                        {programs.on_signal, &links.on_signal},
                                        {programs.on_exit, &links.on_exit},
                                        {programs.on_exec, &links.on_exec},
                                        {programs.on_fork, &links.on_fork},
                                        {programs.scan_tasks, &links.scan_tasks}}) {
        if (!bpf_program__autoload(program)) continue;
        *link = attach_program(program, *object_, features_.code_hook);
        if (*link == nullptr)
            throw CannotTrace(
                fmt::format("the kernel refuses the hook {} ({})", bpf_program__name(program), errno_text()));
    }

    scan();
    // A pid selects the process that has it now, not the next one to get it.
    for (const Pid pid : selection.pids) Table<Pid, std::uint8_t>(bpf_map__fd(object_->maps.selected_pids)).erase(pid);
}

void Programs::select_after_exec(Pid child) {
    if (!images_of(*object_).put(child, {.flags = IMAGE_SELECTED})) {
        throw Error("cannot select process {}: {}", raw(child), errno_text());
    }
}

std::vector<image_status> Programs::scan() {
    const Fd iterator(bpf_iter_create(bpf_link__fd(object_->links.scan_tasks)));
    if (!iterator) throw Error("cannot list processes: {}", errno_text());
    constexpr std::size_t kStep = 256;
    std::vector<image_status> statuses;
    std::size_t filled = 0;
    while (true) {
        statuses.resize(filled / sizeof(image_status) + kStep);
        const auto room = std::as_writable_bytes(std::span(statuses)).subspan(filled);
        const ssize_t count = read(iterator.get(), room.data(), room.size());
        if (count == 0) break;
        if (count < 0 && errno != EAGAIN && errno != EINTR) throw Error("cannot list processes: {}", errno_text());
        filled += std::max<ssize_t>(count, 0);
    }
    statuses.resize(filled / sizeof(image_status));
    return statuses;
}

std::optional<ImageId> Programs::image_of(Pid pid) const {
    const auto entry = images_of(*object_).get(pid);
    return entry ? std::optional(ImageId{entry->id}) : std::nullopt;
}

void Programs::forget_image(Pid pid, ImageId image) {
    if (image_of(pid) == image) images_of(*object_).erase(pid);
}

std::uint64_t Programs::lost_image_events() const {
    std::uint64_t lost = std::atomic_ref(object_->bss->lost_image_events).load();
    const auto& programs = object_->progs;
    for (const bpf_program* program : {programs.on_fork, programs.on_exec, programs.on_exit, programs.on_prepare_exec,
                                       programs.on_exit_mmap, programs.on_exit_mmap_probe, programs.on_signal}) {
        lost += skipped_runs(program);
    }
    return lost;
}

Table<FileKey, module_entry> Programs::modules() const {
    return Table<FileKey, module_entry>(bpf_map__fd(object_->maps.modules));
}
Table<unwind_chunk_key, unwind_chunk> Programs::unwind_chunks() const {
    return Table<unwind_chunk_key, unwind_chunk>(bpf_map__fd(object_->maps.unwind_chunks));
}

void Programs::erase_block(const block_key& key) {
    if (bpf_map_delete_elem(bpf_map__fd(object_->maps.blocks), &key) == 0)
        std::atomic_ref(object_->bss->blocks_in_use)--;
}

bool Programs::forget_block(const block_key& key, std::uint64_t born) {
    const auto entry = table<block_key, block_entry>(object_->maps.blocks).get(key);
    if (!entry || entry->born != born) return false;
    erase_block(key);
    return true;
}

void Programs::erase_blocks(const std::function<bool(TraceId)>& is_dead) {
    table<block_key, block_entry>(object_->maps.blocks).for_each([&](const block_key& key, const block_entry&) {
        if (is_dead(static_cast<TraceId>(key.trace))) erase_block(key);
    });
}

std::vector<std::pair<spill_key, spill_entry>> Programs::spills() const {
    return entries_of<spill_key, spill_entry>(object_->maps.spills);
}

void Programs::erase_spills(TraceId trace) {
    for (const auto& [key, totals] : spills()) {
        if (key.trace == raw(trace)) table<spill_key, spill_entry>(object_->maps.spills).erase(key);
    }
}

void Programs::set_runtime(TraceId trace, const std::optional<runtime_layout>& layout) {
    put_or_erase(object_->maps.runtimes, trace, layout);
}

void Programs::set_movable_code(TraceId trace, const std::optional<movable_code>& code) {
    put_or_erase(object_->maps.movable_code, trace, code);
}

bool Programs::set_guard(Pid pid, const std::optional<code_guard>& guard) {
    return put_or_erase(object_->maps.code_guards, pid, guard);
}

bool Programs::set_breakpoints(std::uint32_t slot, std::span<const Breakpoint> breakpoints) {
    return BreakpointTable(breakpoints_.get()).put(slot, breakpoints);
}

MoverTables Programs::mover_tables() const {
    return {bpf_map__fd(object_->maps.stopped_movers), bpf_map__fd(object_->maps.mover_alarms), breakpoints_.get()};
}

void Programs::stop_guarding() {
    for (bpf_link** link : {&object_->links.on_mmap_lock, &object_->links.on_write_lock})
        bpf_link__destroy(std::exchange(*link, nullptr));
}

void Programs::report_new_code_to_holder() { object_->bss->holder_pid = getpid(); }

FaultEvents Programs::link_page_faults(Pid thread) const {
    return heaptap::link_page_faults(thread, bpf_program__fd(object_->progs.on_page_fault), features_.has_full_helpers);
}

int Programs::follow_pages(Pid pid, std::uint32_t slot) {
    return table<Pid, std::uint32_t>(object_->maps.page_traces).put(pid, slot) ? 0 : errno;
}

int Programs::follow_ranges(std::uint32_t slot) {
    slots_with_ranges_.insert(slot);
    if (!range_links_.empty()) return 0;
    const auto& programs = object_->progs;
    const auto keep = [this](bpf_link* link) { return range_links_.emplace_back(link, bpf_link__destroy) != nullptr; };
    const auto attach = [&](const char* name) {
        return keep(bpf_program__attach_raw_tracepoint(programs.on_range, name));
    };
    if (attach("sched_process_fork") && attach("vm_unmapped_area") &&
        (features_.code_hook == CodeHook::Tracepoint
             ? attach("mmap_lock_start_locking")
             : keep(attach_program(programs.on_range_lock, *object_, features_.code_hook)))) {
        return 0;
    }
    const int error = errno;
    range_links_.clear();
    return error;
}

void Programs::forget_pages(Pid pid, std::uint32_t slot) {
    auto traces = table<Pid, std::uint32_t>(object_->maps.page_traces);
    if (traces.get(pid) == slot) traces.erase(pid);  // otherwise the entry belongs to its next image
    slots_with_ranges_.erase(slot);
    if (slots_with_ranges_.empty()) range_links_.clear();
}

int Programs::follow_kernel_pages(Pid pid, std::uint32_t slot) {
    if (!table<Pid, std::uint32_t>(object_->maps.kernel_traces).put(pid, slot)) return errno;
    slots_with_kernel_pages_.insert(slot);
    if (!kernel_page_links_.empty()) return 0;
    for (const auto& [tracepoint, program] : {std::pair("mm_page_free", object_->progs.on_kernel_page_free),
                                              std::pair("mm_page_alloc", object_->progs.on_kernel_page)}) {
        if (kernel_page_links_.emplace_back(bpf_raw_tracepoint_open(tracepoint, bpf_program__fd(program)))) continue;
        const int error = errno;
        kernel_page_links_.clear();
        return error;
    }
    return 0;
}

void Programs::forget_kernel_pages(Pid pid, std::uint32_t slot, TraceId trace) {
    struct Page {
        spill_key site;
        std::uint64_t bytes;
    };
    auto traces = table<Pid, std::uint32_t>(object_->maps.kernel_traces);
    if (traces.get(pid) == slot) traces.erase(pid);
    slots_with_kernel_pages_.erase(slot);
    if (slots_with_kernel_pages_.empty()) kernel_page_links_.clear();
    bool has_pages = false;
    for (const auto& [key, site] : kernel_sites(trace, Duration::zero())) {
        has_pages |= site.live_samples != 0;
        table<spill_key, kernel_site>(object_->maps.kernel_sites).erase(key);
    }
    if (!has_pages) return;
    for (const auto& [address, page] : entries_of<std::uint64_t, Page>(object_->maps.kernel_pages)) {
        if (page.site.trace == raw(trace)) table<std::uint64_t, Page>(object_->maps.kernel_pages).erase(address);
    }
}

std::vector<std::pair<spill_key, kernel_site>> Programs::kernel_sites(TraceId trace, Duration age) {
    if (now() - kernel_sites_read_ >= age) {
        kernel_sites_ = entries_of<spill_key, kernel_site>(object_->maps.kernel_sites);
        kernel_sites_read_ = now();
    }
    std::vector<std::pair<spill_key, kernel_site>> own;
    std::ranges::copy_if(kernel_sites_, std::back_inserter(own),
                         [&](const auto& site) { return site.first.trace == raw(trace); });
    return own;
}

int Programs::uprobe_program(LinkKind kind) const {
    if (kind == LinkKind::Session) return bpf_program__fd(object_->progs.on_session);
    const bool on_return = kind == LinkKind::PerfEventReturn || kind == LinkKind::MultiReturn;
    return bpf_program__fd(on_return ? object_->progs.on_return : object_->progs.on_entry);
}

Fd Programs::cookie_stub(LinkKind kind, std::uint64_t cookie) const {
    const auto& maps = object_->maps;
    return load_cookie_stub({bpf_map__fd(maps.cpu_notes), bpf_map__fd(maps.probe_handlers), raw(kind)}, cookie);
}

int Programs::file_key_program() const { return bpf_program__fd(object_->progs.identify_file); }
int Programs::image_events() const { return bpf_map__fd(object_->maps.image_events); }
int Programs::heap_events() const { return bpf_map__fd(object_->maps.heap_events); }
int Programs::alarms() const { return bpf_map__fd(object_->maps.alarms); }

}  // namespace heaptap
