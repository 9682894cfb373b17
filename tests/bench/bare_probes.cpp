// The floor under any uprobe tracer: programs that do nothing, where heaptap would probe malloc and free.
// usage: bare_probes PID LIBRARY    It holds the probes until its input ends.
#include <fcntl.h>
#include <linux/bpf.h>
#include <sys/syscall.h>

#include <array>
#include <cstdio>
#include <cstring>

#include "base/error.h"
#include "trace/kernel/uprobe_link.h"
#include "trace/probes/probe_plan.h"

namespace heaptap {
namespace {

/// `return 1`, by which a session declines the return probe.
Fd load_empty_program(int attach_type) {
    const std::array<bpf_insn, 2> code{{{.code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 1}, {.code = BPF_JMP | BPF_EXIT}}};
    bpf_attr attributes;
    std::memset(&attributes, 0, sizeof attributes);
    attributes.prog_type = BPF_PROG_TYPE_KPROBE;
    attributes.expected_attach_type = attach_type;
    attributes.insns = reinterpret_cast<std::uintptr_t>(code.data());
    attributes.insn_cnt = code.size();
    attributes.license = reinterpret_cast<std::uintptr_t>("Dual MIT/GPL");
    Fd program(static_cast<int>(syscall(SYS_bpf, BPF_PROG_LOAD, &attributes, sizeof attributes)));
    if (!program) throw Error("cannot load a BPF program: {}", errno_text());
    return program;
}

std::vector<ProbeSite> malloc_and_free(const ElfFile& library) {
    const std::vector<Probe> probes = plan_probes(library).plans.at(0).with_return_probes.probes;
    std::vector<ProbeSite> sites;
    for (const Probe& probe : probes) {
        if (probe.symbol != "malloc" && probe.symbol != "free") continue;
        if (!probe.emulated) throw Error("the probe on {} would be stepped, which is no floor", probe.symbol);
        sites.push_back({.file_offset = probe.file_offset});
    }
    if (sites.size() != 2) throw Error("{} has {} probes on malloc and free", library.path(), sites.size());
    return sites;
}

void hold_probes(Pid pid, const char* path) {
    struct Way {
        const char* name;
        LinkKind kind;
        int attach_type;
    };
    const ElfFile library(Fd(open(path, O_RDONLY | O_CLOEXEC)), path);
    const std::vector<ProbeSite> sites = malloc_and_free(library);
    int error = 0;
    for (const Way& way :
         {Way{"a session", LinkKind::Session, kAttachUprobeSession},
          Way{"a multi link", LinkKind::Multi, kAttachUprobeMulti}, Way{"perf events", LinkKind::PerfEvent, 0}}) {
        const Fd program = load_empty_program(way.attach_type);
        const Links links = link_uprobes({way.kind, program.get(), library.fd(), pid}, sites);
        error = links.error;
        if (error != 0) continue;
        fmt::print(stderr, "attached through {}\n", way.name);
        while (std::getchar() != EOF) continue;
        return;
    }
    throw Error("cannot attach: {}", errno_text(error));
}

}  // namespace
}  // namespace heaptap

int main(int argc, char** argv) try {
    if (argc != 3) throw heaptap::UsageError("usage: bare_probes PID LIBRARY");
    heaptap::hold_probes(heaptap::Pid{std::stoi(argv[1])}, argv[2]);
} catch (const std::exception& error) {
    fmt::print(stderr, "bare_probes: {}\n", error.what());
    return 1;
}
