// Google's pprof is the judge of the profiles, and through it of the totals in every format.
#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "base/units.h"
#include "report_test.h"

namespace heaptap::test {
namespace {

using Json = nlohmann::json;

std::vector<std::string> lines_of(const std::string& text) {
    std::vector<std::string> lines;
    std::istringstream stream(text);
    for (std::string line; std::getline(stream, line);) lines.push_back(line);
    return lines;
}

class GoPprofTest : public ReportTest {
  protected:
    std::string pprof(const Snapshot& snapshot, const std::string& metric, Arguments options) const {
        save("profile.json", snapshot);
        report({"profile.json", "--format", "pprof", "--metric", metric, "-o", "heap.pb.gz"});
        options.insert(options.begin(), {"go", "tool", "pprof"});
        options.push_back(folder / "heap.pb.gz");
        const Outcome outcome = run(options);
        EXPECT_EQ(outcome.status, 0);
        EXPECT_EQ(outcome.err, "");
        return outcome.out;
    }

    /// The address of each location, from lines like `1: 0x1234 M=1 main shop.cpp:10`.
    [[nodiscard]] std::multiset<std::uint64_t> addresses(const Snapshot& snapshot) const {
        std::multiset<std::uint64_t> found;
        for (const std::string& line : lines_of(pprof(snapshot, "live", {"-raw"}))) {
            if (line.find(" M=") != std::string::npos)
                found.insert(std::stoull(line.substr(line.find("0x")), nullptr, 16));
        }
        return found;
    }
};

TEST_F(GoPprofTest, EveryFormatGivesTheSameTotals) {
    Snapshot snapshot = large_snapshot(300);
    add_site(snapshot, {}, 777).bytes_at_peak = 999;
    Heap& heap = *snapshot.processes[0].heap;
    sum_sites(heap);
    const std::vector<std::tuple<std::string, std::string, Bytes>> figures{
        {"live", "live_bytes", heap.live_bytes},
        {"allocated", "allocated_bytes", heap.allocated_bytes},
        {"peak", "peak_bytes", *heap.peak_bytes}};
    for (const auto& [metric, field, total] : figures) {
        EXPECT_THAT(pprof(snapshot, metric, {"-top", "-unit=B"}), HasSubstr(fmt::format(" of {}B total", total)));
        const auto in = [&, chosen = metric](const char* format) {
            return report({"profile.json", "--format", format, "--metric", chosen});
        };
        Bytes folded = 0;
        for (const std::string& line : lines_of(in("folded"))) folded += std::stoull(line.substr(line.rfind(' ')));
        EXPECT_EQ(folded, total);
        EXPECT_EQ(Json::parse(in("json"))["processes"][0]["heap"][field], total);
        EXPECT_EQ(Json::parse(in("trace"))["traceEvents"].back()["args"][field], total);
        EXPECT_THAT(in("text"), HasSubstr(format_bytes(total)));

        const std::string page = in("html");
        const std::size_t start = page.find(R"({"time")");
        const Json data = Json::parse(page.substr(start, page.find('<', start) - start));
        Bytes drawn = 0;
        for (const Json& value : data.at("processes")[0].at("sources").at("heap").at("figures").at(metric).at("values"))
            drawn += value.get<Bytes>();
        EXPECT_EQ(drawn, total);
    }
}

TEST_F(GoPprofTest, TheProfileIsAGoHeapProfile) {
    Snapshot snapshot = estimated_shop_snapshot();
    snapshot.processes[0].unit = "shop.service";
    snapshot.frames[1].inlined = true;
    const std::string raw = pprof(snapshot, "live", {"-raw"});
    EXPECT_THAT(raw, HasSubstr("alloc_objects/count alloc_space/bytes inuse_objects/count inuse_space/bytes[dflt]\n"));
    EXPECT_THAT(raw, HasSubstr("PeriodType: space bytes"));
    EXPECT_THAT(raw, HasSubstr("comm:[shop] pid:[412] unit:[shop.service]"));
    EXPECT_THAT(raw, ContainsRegex("M=1 remember /src/shop.cpp:20[^\n]*\n +serve /src/shop.cpp:30"));
    EXPECT_THAT(raw, ContainsRegex("/usr/bin/shop 9f2c[0-9a-f]+ \\[FN\\]\\[FL\\]\\[LN\\]\\[IN\\]"));
    EXPECT_THAT(raw, Not(ContainsRegex("Duration|--port")));
    EXPECT_THAT(pprof(snapshot, "live", {"-top"}), HasSubstr("~ marks estimates"));
    EXPECT_THAT(pprof(snapshot, "pages", {"-top", "-unit=B"}), HasSubstr("of 5242880B total"));
    EXPECT_THAT(pprof(snapshot, "growth", {"-top", "-unit=B"}), HasSubstr("of 2048B total"));
}

TEST_F(GoPprofTest, AddressesAreDistinctAndTheSameInLaterProfiles) {
    Snapshot snapshot = shop_snapshot();
    snapshot.frames[0] = {.function = "compiled", .module = "[jit]"};
    snapshot.frames[1].offset = snapshot.frames[2].offset = 0;
    snapshot.frames[2].module = "/usr/lib/libother.so";
    snapshot.frames[2].build_id = "01";
    const auto earlier = addresses(snapshot);
    EXPECT_EQ(std::set(earlier.begin(), earlier.end()).size(), 11U);
    EXPECT_FALSE(earlier.contains(0));

    add_site(snapshot, {"newcomer"}, 1);
    snapshot.frames.back().module = "/usr/lib/libfirst.so";
    snapshot.frames.back().build_id = "02";
    std::ranges::reverse(snapshot.processes[0].heap->sites);
    EXPECT_TRUE(std::ranges::includes(addresses(snapshot), earlier));
}

}  // namespace
}  // namespace heaptap::test
