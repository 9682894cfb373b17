#include "heap/census/pointers.h"

#include <gmock/gmock.h>

#include <cstring>
#include <random>

namespace heaptap::census {
namespace {

TEST(PointerFinder, FindsAPointerAtEveryOffsetIntoEveryPartOfTheAddressSpace) {
    const std::vector<std::uint64_t> starts{0x1a2b'0010,      0xc0'0004'0000,   0x0200'0001'0000,
                                            0x2a00'0001'0000, 0x5555'6666'0000, 0x7f12'3456'0000};
    MemoryBudget budget(1 << 20);
    BlockIndex blocks(budget);
    const std::uint32_t size = blocks.add_size({64, 64});
    for (const std::uint64_t start : starts) blocks.add(start, size);
    blocks.finish();
    PointerFinder finder(blocks);

    std::mt19937_64 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
    for (int round = 0; round < 2000; round++) {
        std::vector<std::uint64_t> words(2 + random() % 100);
        std::ranges::generate(words, [&] { return round % 2 == 0 ? 0 : random(); });
        const std::uint64_t pointer = starts[random() % starts.size()];
        const std::size_t offset = 1 + random() % (8 * words.size() - 8);
        std::memcpy(reinterpret_cast<char*>(words.data()) + offset, &pointer, sizeof pointer);
        const auto is_it = [&](Pointer found) {
            return found.value == pointer && found.word == (offset + 7) / 8 - 1 &&
                   (found.form == Pointer::Form::Plain) == (offset % 8 == 0);
        };
        ASSERT_EQ(std::ranges::count_if(finder.find(Words(words).subspan(1), words[0]), is_it), 1)
            << pointer << " at " << offset;
    }
}

}  // namespace
}  // namespace heaptap::census
