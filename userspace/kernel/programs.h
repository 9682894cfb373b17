#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/fd.h"
#include "base/ids.h"
#include "bpf/abi.h"
#include "kernel/features.h"
#include "kernel/table.h"
#include "kernel/uprobe_link.h"

struct heaptap_bpf;

namespace heaptap {

/// Names one version of one file in the kernel, whichever mount leads to it.
enum class FileKey : std::uint64_t {};

struct ProgramOptions {
    bool heap = false;
    bool pages = false;
    std::uint32_t block_capacity = 1;
};

struct Selection {
    std::vector<Pid> pids;
    std::vector<std::string> comms;
    std::vector<std::uint64_t> cgroups;
    bool all = false;
    bool watch_all = false;  // follow the images of unselected processes too
};

/// The loaded BPF object, with its tables.
class Programs {
  public:
    Programs(const KernelFeatures& features, const ProgramOptions& options);
    Programs(const Programs&) = delete;
    Programs& operator=(const Programs&) = delete;
    ~Programs();

    [[nodiscard]] const KernelFeatures& features() const { return features_; }
    [[nodiscard]] std::uint32_t cpu_count() const;

    /// Attaches to forks, execs and exits, and returns the status of the images that exist already.
    std::vector<image_status> start_following(const Selection& selection);
    /// Selects a child of heaptap from its next exec on.
    void select_after_exec(Pid child) const;
    /// Adopts newly matching processes, and returns the status of every followed image.
    [[nodiscard]] std::vector<image_status> scan() const;
    [[nodiscard]] bool runs(Pid pid, ImageId image) const;
    /// Removes what is left of an image whose end was missed.
    void forget_image(Pid pid, ImageId image) const;
    [[nodiscard]] std::uint64_t lost_image_events() const;

    [[nodiscard]] std::span<trace_slot> slots() const { return slots_; }
    [[nodiscard]] Table<FileKey, module_entry> modules() const;
    [[nodiscard]] Table<unwind_chunk_key, unwind_chunk> unwind_chunks() const;
    [[nodiscard]] Table<block_key, block_entry> blocks() const;
    [[nodiscard]] Table<spill_key, spill_entry> spills() const;
    /// Removes a block that the BPF programs will see no free for.
    void erase_block(const block_key& key) const;

    [[nodiscard]] int uprobe_program(LinkKind kind) const;
    /// For the inspector, which runs it to learn a FileKey.
    [[nodiscard]] int file_key_program() const;
    [[nodiscard]] int page_fault_program() const;
    [[nodiscard]] int image_events() const;
    [[nodiscard]] int heap_events() const;
    [[nodiscard]] int alarms() const;

  private:
    void choose_programs(const ProgramOptions& options);

    KernelFeatures features_;
    std::unique_ptr<heaptap_bpf, void (*)(heaptap_bpf*)> object_;
    std::span<trace_slot> slots_;
};

}  // namespace heaptap
