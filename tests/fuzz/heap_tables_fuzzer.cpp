// The input's first byte picks one of several real heaps, saved as the fuzzer starts. The rest is damage to do to it.
#include <sstream>

#include "input.h"
#include "support/child.h"
#include "support/heaps/saved_memory.h"

namespace {

using namespace heaptap;

struct Damage {
    enum Kind : std::uint32_t { Replace, Flip, PointAt, CopyFrom, SwapOut, Count };

    std::uint32_t place;
    std::uint32_t kind;
    std::uint64_t value;
};

struct SavedHeap {
    SavedHeap(std::string_view name, const test::Arguments& command) : allocator(name) {
        test::Child child(command);
        while (child.read_line() != "ready") continue;
        ProcessMemory process(static_cast<Pid>(child.pid()));
        memory = std::make_unique<test::SavedMemory>(process);
        heaps = test::heaps_named(name, *memory);
        fuzz::require(heaps.size() == 1, "the sound heap is found");
        fuzz::require(!test::HeapRecord(*heaps.front(), *memory).runs.empty(), "it has blocks");
        memory->detach();
    }

    std::string allocator;
    std::unique_ptr<test::SavedMemory> memory;
    std::vector<std::unique_ptr<HeapLayout>> heaps;
};

/// HEAPTAP_TEST_HEAPS adds other builds, as it does to the unit tests.
std::vector<SavedHeap> save_heaps() {
    const char* more = std::getenv("HEAPTAP_TEST_HEAPS");
    std::istringstream words("jemalloc=libjemalloc.so.2 tcmalloc=libtcmalloc_minimal.so.4 mimalloc=libmimalloc.so.2 " +
                             std::string(more != nullptr ? more : ""));
    std::vector<SavedHeap> all;
    all.emplace_back("musl", test::Arguments{HEAPTAP_SEEDS "/known_heap_musl", "30"});
    all.emplace_back("pymalloc", test::Arguments{"/usr/bin/python3", "-SIuc", "print('ready'); input()"});
    for (std::string word; words >> word;) {
        const std::size_t equals = word.find('=');
        all.emplace_back(word.substr(0, equals), test::Arguments{"env", "LD_PRELOAD=" + word.substr(equals + 1),
                                                                 HEAPTAP_SEEDS "/known_heap", "30"});
    }
    return all;
}

void apply(const Damage& damage, std::uint64_t place, test::SavedMemory& memory) {
    const std::uint64_t other = memory.places()[damage.value % memory.places().size()];
    std::uint64_t& word = memory.word(place);
    switch (damage.kind % Damage::Count) {
        case Damage::Replace:
            word = damage.value;
            break;
        case Damage::Flip:
            word ^= std::uint64_t{1} << damage.value % 64;
            break;
        case Damage::PointAt:
            word = other;
            break;
        case Damage::CopyFrom:
            word = memory.word(other);
            break;
        default:
            memory.swapped = {place / 4096 * 4096, place / 4096 * 4096 + 4096};
    }
}

}  // namespace

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    static std::vector<SavedHeap> all = save_heaps();
    if (size == 0) return 0;
    SavedHeap& saved = all[data[0] % 128 % all.size()];
    test::SavedMemory& memory = *saved.memory;
    std::map<std::uint64_t, std::uint64_t> before;
    for (std::size_t offset = 1; offset + sizeof(Damage) <= size; offset += sizeof(Damage)) {
        Damage damage{};
        std::memcpy(&damage, data + offset, sizeof damage);
        const std::uint64_t place = memory.places()[damage.place % memory.places().size()];
        before.emplace(place, memory.word(place));
        apply(damage, place, memory);
    }
    // The damage comes before the search, or after it.
    const bool searches = data[0] >= 128;
    const auto found = searches ? test::heaps_named(saved.allocator, memory) : decltype(saved.heaps){};
    for (const auto& heap : searches ? found : saved.heaps) {
        fuzz::require(test::HeapRecord(*heap, memory).is_orderly, "all that is reported lies in ascending regions");
    }
    for (const auto& [place, word] : before) memory.word(place) = word;
    memory.swapped = {};
    return 0;
}
