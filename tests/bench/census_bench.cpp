// usage: census_bench [BLOCKS [SHAPE...]]
// Times a census of tests/programs/census/many_blocks against merely reading the same pages, at a tenth of BLOCKS and
// at BLOCKS (default 10,000,000). Each time is the least of five, taken in turns.
#include <fmt/core.h>

#include <cmath>
#include <fstream>

#include "base/units.h"
#include "heap/census/census.h"
#include "support/child.h"
#include "support/paths.h"

namespace heaptap::census {
namespace {

void read_every_page(Pid pid) {
    ProcessMemory memory(pid);
    std::vector<std::byte> window(1 << 17);
    for (const Mapping& mapping : memory.mappings()) {
        if (!mapping.writable) continue;
        for (std::uint64_t at = mapping.start; at < mapping.end; at += window.size()) {
            memory.read_resident(at, std::span(window).first(std::min(window.size(), mapping.end - at)));
        }
    }
}

double own_peak_bytes() {
    const std::string status = test::read_text("/proc/self/status");
    return std::stod(status.substr(status.find("VmHWM:") + 6)) * 1024;
}

/// Returns the seconds of the whole census.
double measure(std::uint64_t blocks, const std::string& shape) {
    test::Child child({test::program_path("many_blocks"), std::to_string(blocks), shape});
    child.read_line();
    const Pid pid{child.pid()};
    Result result;
    const auto look = [&](Depth depth) {
        result = CensusTaker([&] { return std::make_shared<ProcessMemory>(pid); }).look({.depth = depth});
    };
    const std::array<std::function<void()>, 3> jobs = {[&] { read_every_page(pid); }, [&] { look(Depth::Sizes); },
                                                       [&] { look(Depth::Graph); }};
    std::array<double, 3> least = {HUGE_VAL, HUGE_VAL, HUGE_VAL};
    std::ofstream("/proc/self/clear_refs") << "5";  // resets the peak
    for (int round = 0; round < 5; round++) {
        for (std::size_t job = 0; job < jobs.size(); job++) {
            const auto start = std::chrono::steady_clock::now();
            jobs[job]();
            least[job] =
                std::min(least[job], std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
        }
    }
    const auto [read, walk, whole] = least;
    fmt::print("{:5} {:>10} blocks in {:>8}, {:>7} lost: read {:.3f} s, walk {:.2f}x, census {:.2f}x, peak {}\n", shape,
               format_count(blocks), format_bytes(result.heaps.at(0).used.bytes),
               format_count(result.unreachable.value().blocks), read, walk / read, whole / read,
               format_bytes(own_peak_bytes()));
    return whole;
}

}  // namespace
}  // namespace heaptap::census

int main(int argc, char** argv) try {
    using heaptap::census::measure;
    if (argc > 1 && argv[1][0] == '-') return std::puts("usage: census_bench [BLOCKS [table|list|maze...]]") < 0;
    const std::uint64_t blocks = argc > 1 ? heaptap::parse_count(argv[1]) : 10'000'000;
    std::vector<std::string> shapes = {"table", "list", "maze"};
    if (argc > 2) shapes.assign(argv + 2, argv + argc);
    for (const std::string& shape : shapes) {
        const double small = measure(blocks / 10, shape);
        const double large = measure(blocks, shape);
        fmt::print("{:5} ten times the blocks cost {:.1f} times as much\n", shape, large / small);
    }
} catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
}
