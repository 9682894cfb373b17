#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "base/fd.h"
#include "base/ids.h"
#include "bpf/core/abi.h"
#include "trace/kernel/kernel.h"
#include "trace/kernel/loader.h"
#include "trace/kernel/table.h"
#include "trace/kernel/uprobe_link.h"

struct bpf_link;

namespace heaptap {

/// Identifies one version of one file in the kernel, whichever mount it is reached through.
enum class FileKey : std::uint64_t {};

/// The descriptors with which the mender works.
struct MoverTables {
    int movers = -1;
    int alarms = -1;
    int breakpoints = -1;
};

/// The loaded BPF object, with its tables.
class Programs final : public Kernel {
  public:
    Programs(const KernelFeatures& features, const ProgramOptions& options);
    Programs(const Programs&) = delete;
    Programs& operator=(const Programs&) = delete;
    ~Programs() override;

    [[nodiscard]] const KernelFeatures& features() const override { return features_; }
    void start_following(const Selection& selection) override;
    void select_after_exec(Pid child) override;
    std::vector<image_status> scan() override;
    [[nodiscard]] std::optional<ImageId> image_of(Pid pid) const override;
    void forget_image(Pid pid, ImageId image) override;
    [[nodiscard]] std::uint64_t lost_image_events() const override;
    [[nodiscard]] std::span<trace_slot> slots() const override { return slots_; }
    bool forget_block(const block_key& key, std::uint64_t born) override;
    void erase_blocks(const std::function<bool(TraceId)>& is_dead) override;
    [[nodiscard]] std::vector<std::pair<spill_key, spill_entry>> spills() const override;
    void erase_spills(TraceId trace) override;
    void set_movable_code(TraceId trace, const std::optional<movable_code>& code) override;
    void set_runtime(TraceId trace, const std::optional<runtime_layout>& layout) override;
    bool set_breakpoints(std::uint32_t slot, std::span<const Breakpoint> breakpoints) override;
    bool set_guard(Pid pid, const std::optional<code_guard>& guard) override;
    void stop_guarding() override;
    void report_new_code_to_holder() override;
    [[nodiscard]] FaultEvents link_page_faults(Pid thread) const override;
    int follow_pages(Pid pid, std::uint32_t slot) override;
    int follow_ranges(std::uint32_t slot) override;
    void forget_pages(Pid pid, std::uint32_t slot) override;
    int follow_kernel_pages(Pid pid, std::uint32_t slot) override;
    void forget_kernel_pages(Pid pid, std::uint32_t slot, TraceId trace) override;
    std::vector<std::pair<spill_key, kernel_site>> kernel_sites(TraceId trace, Duration age) override;

    [[nodiscard]] std::uint32_t cpu_count() const;

    [[nodiscard]] Table<FileKey, module_entry> modules() const;
    [[nodiscard]] Table<unwind_chunk_key, unwind_chunk> unwind_chunks() const;

    [[nodiscard]] int uprobe_program(LinkKind kind) const;
    /// A stub that replaces `uprobe_program` on kernels without probe cookies.
    [[nodiscard]] Fd cookie_stub(LinkKind kind, std::uint64_t cookie) const;
    /// For the inspector, which runs it to learn a FileKey.
    [[nodiscard]] int file_key_program() const;
    [[nodiscard]] int image_events() const;
    [[nodiscard]] int heap_events() const;
    /// Raised when the cost of some trace passes the alarm in its slot.
    [[nodiscard]] int alarms() const;
    [[nodiscard]] MoverTables mover_tables() const;

  private:
    void erase_block(const block_key& key);

    KernelFeatures features_;
    BpfObject object_;
    std::span<trace_slot> slots_;
    Fd breakpoints_;
    std::set<std::uint32_t> slots_with_ranges_;
    // Attached only while a slot follows ranges, since every process on the host runs these hooks.
    std::vector<std::unique_ptr<bpf_link, int (*)(bpf_link*)>> range_links_;
    std::set<std::uint32_t> slots_with_kernel_pages_;
    std::vector<Fd> kernel_page_links_;  // likewise
    std::vector<std::pair<spill_key, kernel_site>> kernel_sites_;
    Instant kernel_sites_read_;
};

}  // namespace heaptap
