// The floor under any uprobe tracer: programs that do nothing, where heaptap would probe malloc and free.
// usage: bare_probes PID LIBRARY [returns]    It holds the probes until its input ends. `returns` adds malloc's return.
#include <fcntl.h>
#include <linux/bpf.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <optional>

#include "base/error.h"
#include "trace/kernel/uprobe_link.h"
#include "trace/probes/probe_plan.h"

namespace heaptap {
namespace {

/// A session declines the return probe by returning 1.
Fd load_empty_program(int attach_type, bool wants_return) {
    const std::array<bpf_insn, 2> code{
        {{.code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = wants_return ? 0 : 1}, {.code = BPF_JMP | BPF_EXIT}}};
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

ProbeSite site_of(const ElfFile& library, std::string_view symbol) {
    const std::vector<Probe> probes = plan_probes(library).plans.at(0).with_return_probes.probes;
    const auto probe = std::ranges::find(probes, symbol, &Probe::symbol);
    if (probe == probes.end()) throw Error("{} has no probe on {}", library.path(), symbol);
    if (!probe->emulated) throw Error("the probe on {} would be stepped, which is no floor", symbol);
    return {.file_offset = probe->file_offset};
}

struct Way {
    const char* name;
    LinkKind kind;
    std::optional<LinkKind> return_kind;
    int attach_type;
};

constexpr std::array<Way, 3> kWays{{
    {"a session", LinkKind::Session, std::nullopt, kAttachUprobeSession},
    {"a multi link", LinkKind::Multi, LinkKind::MultiReturn, kAttachUprobeMulti},
    {"perf events", LinkKind::PerfEvent, LinkKind::PerfEventReturn, 0},
}};

void hold_probes(Pid pid, const char* path, bool with_return) {
    const ElfFile library(Fd(open(path, O_RDONLY | O_CLOEXEC)), path);
    int error = 0;
    for (const Way& way : kWays) {
        std::vector<Links> held;
        const auto link = [&](LinkKind kind, std::string_view symbol, bool wants_return) {
            const Fd program = load_empty_program(way.attach_type, wants_return);
            const std::array sites{site_of(library, symbol)};
            error = held.emplace_back(link_uprobes({kind, program.get(), library.fd(), pid}, sites)).error;
            return error == 0;
        };
        if (!link(way.kind, "free", false) || !link(way.kind, "malloc", with_return)) continue;
        if (with_return && way.return_kind && !link(*way.return_kind, "malloc", true)) continue;
        fmt::print(stderr, "attached through {}\n", way.name);
        while (std::getchar() != EOF) continue;
        return;
    }
    throw Error("cannot attach: {}", errno_text(error));
}

}  // namespace
}  // namespace heaptap

int main(int argc, char** argv) try {
    if (argc != 3 && argc != 4) throw heaptap::UsageError("usage: bare_probes PID LIBRARY [returns]");
    heaptap::hold_probes(heaptap::Pid{std::stoi(argv[1])}, argv[2], argc == 4);
} catch (const std::exception& error) {
    fmt::print(stderr, "bare_probes: {}\n", error.what());
    return 1;
}
