#include "allocators/musl/musl.h"

#include <array>

#include "allocators/size_classes.h"

namespace heaptap::musl {
namespace {

constexpr std::uint64_t kUnitBytes = 16;
constexpr std::uint64_t kHeaderBytes = 4;
constexpr std::uint64_t kPageBytes = 4096;

// mallocng's slot sizes, in units.
constexpr std::array<std::uint16_t, 48> kClasses = {
    1,   2,   3,   4,    5,    6,    7,    8,    9,    10,   12,   15,   18,   20,   25,   31,
    36,  42,  50,  63,   72,   84,   102,  127,  146,  170,  204,  255,  292,  340,  409,  511,
    584, 682, 818, 1023, 1169, 1364, 1637, 2047, 2340, 2730, 3276, 4095, 4680, 5460, 6552, 8191};

// No symbol tells mallocng from the older malloc in a stripped library, but only mallocng has that table.
AllocatorBuild read_build(const FileContents& file) {
    if (!file.holds_bytes({reinterpret_cast<const char*>(kClasses.data()), sizeof kClasses})) return {};
    return {.quantum = kUnitBytes, .page_bytes = kPageBytes, .max_class_bytes = kClasses.back() * kUnitBytes};
}

// The first few blocks of a class may be put in the next larger one.
std::optional<std::uint64_t> round_size(const AllocatorBuild& build, std::uint64_t size) {
    const std::uint64_t slot = size + kHeaderBytes;
    if (slot >= build.max_class_bytes) return round_to_pages(slot + kUnitBytes, build.page_bytes);
    const auto units = first_class_for(kClasses, round_up(slot, kUnitBytes) / kUnitBytes);
    return units ? std::optional(*units * kUnitBytes) : std::nullopt;
}

/// mallocng's free writes 255 to a byte of the slot's header.
class SlotJudge final : public BlockJudge {
  public:
    Inspection::Verdict judge(MemoryReader& memory, std::uint64_t address, std::uint64_t /*size*/) override {
        constexpr std::uint8_t kFreedMark = 255;
        const bool freed = memory.value_at<std::uint8_t>(address - 3).value_or(kFreedMark) == kFreedMark;
        return freed ? Inspection::Verdict::Freed : Inspection::Verdict::Allocated;
    }
};

std::unique_ptr<BlockJudge> make_judge(const AllocatorBuild& build, const std::string& /*path*/) {
    return build.quantum != 0 ? std::make_unique<SlotJudge>() : nullptr;
}

}  // namespace

Allocator describe() {
    return {.name = "musl",
            .is_c_library = true,
            .markers = {"__dls3", "__libc_malloc_impl", "__simple_malloc"},
            .leaves = {"malloc"},
            .read_build = read_build,
            .rounded_size = round_size,
            .make_judge = make_judge};
}

}  // namespace heaptap::musl
