#include "trace/kernel/cookie_stub.h"

#include <bpf/bpf.h>

#include <vector>

#include "bpf/core/abi.h"

namespace heaptap {

Fd load_cookie_stub(const StubTarget& target, std::uint64_t cookie) {
    std::vector<bpf_insn> code;
    const auto emit = [&](int operation, std::uint8_t to, std::uint8_t from, std::int16_t offset, std::int64_t value) {
        code.push_back({static_cast<std::uint8_t>(operation), to, from, offset, static_cast<std::int32_t>(value)});
    };
    const auto load_wide = [&](std::uint8_t to, std::uint8_t meaning, std::uint64_t value) {
        emit(BPF_LD | BPF_DW, to, meaning, 0, static_cast<std::uint32_t>(value));  // BPF_IMM is 0
        emit(0, 0, 0, 0, static_cast<std::uint32_t>(value >> 32U));
    };
    constexpr std::int16_t kKey = -4;
    constexpr std::int16_t kToExit = 8;  // instructions

    emit(BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_6, BPF_REG_1, 0, 0);
    emit(BPF_ST | BPF_MEM | BPF_W, BPF_REG_10, 0, kKey, 0);
    load_wide(BPF_REG_1, BPF_PSEUDO_MAP_FD, target.cpu_notes);
    emit(BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_2, BPF_REG_10, 0, 0);
    emit(BPF_ALU64 | BPF_ADD, BPF_REG_2, 0, 0, kKey);
    emit(BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_map_lookup_elem);
    emit(BPF_JMP | BPF_JEQ, BPF_REG_0, 0, kToExit, 0);

    load_wide(BPF_REG_1, 0, cookie);
    emit(BPF_STX | BPF_MEM | BPF_DW, BPF_REG_0, BPF_REG_1, offsetof(cpu_notes, cookie), 0);
    emit(BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_1, BPF_REG_6, 0, 0);
    load_wide(BPF_REG_2, BPF_PSEUDO_MAP_FD, target.handlers);
    emit(BPF_ALU64 | BPF_MOV, BPF_REG_3, 0, 0, target.index);
    emit(BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_tail_call);

    emit(BPF_ALU64 | BPF_MOV, BPF_REG_0, 0, 0, 0);
    emit(BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
    return Fd(bpf_prog_load(BPF_PROG_TYPE_KPROBE, "heaptap_cookie", "Dual MIT/GPL", code.data(), code.size(), nullptr));
}

}  // namespace heaptap
