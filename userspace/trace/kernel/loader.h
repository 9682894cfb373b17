// Fits the BPF programs and their tables to this kernel, and loads them.
#pragma once

#include <cstdint>
#include <memory>

#include "trace/kernel/features.h"

struct heaptap_bpf;

namespace heaptap {

struct ProgramOptions {
    bool heap = false;
    bool pages = false;
    bool kernel_pages = false;
    std::uint32_t block_capacity = 1;
};

using BpfObject = std::unique_ptr<heaptap_bpf, void (*)(heaptap_bpf*)>;

/// The memory that the tables take while empty. Loads nothing.
std::uint64_t table_bytes(const KernelFeatures& features, const ProgramOptions& options);
/// Throws CannotTrace if the kernel rejects them.
BpfObject load_programs(const KernelFeatures& features, const ProgramOptions& options);

}  // namespace heaptap
