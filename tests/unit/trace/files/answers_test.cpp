// A parser's answers are untrusted input.
#include <gmock/gmock.h>

#include "trace/files/protocol.h"

namespace heaptap::test {
namespace {

FileHeader code_then_data() {
    return {.segments = {{.address = 0x1000, .file_offset = 0, .size = 100, .executable = true},
                         {.address = 0x2000, .file_offset = 100, .size = 50}}};
}

FilePlan plan_of(std::vector<Probe> probes) { return {.plans = {{.with_return_probes = {std::move(probes)}}}}; }

TEST(Answers, AProbeMustLieInAnExecutableSegment) {
    for (const std::uint64_t offset : {0, 99})
        EXPECT_TRUE(is_sound(plan_of({{.file_offset = offset}}), code_then_data()));
    for (const std::uint64_t offset : {100UL, 150UL, UINT64_MAX}) {
        FilePlan plan = plan_of({{.file_offset = offset}});
        EXPECT_FALSE(is_sound(plan, code_then_data()));
        std::swap(plan.plans[0].with_return_probes, plan.plans[0].without_return_probes);
        EXPECT_FALSE(is_sound(plan, code_then_data()));
    }
}

TEST(Answers, AProbeThatCouldDoHarmIsRefused) {
    EXPECT_FALSE(is_sound(plan_of({{.stack_growth = 8, .return_probe = true}}), code_then_data()));
    EXPECT_FALSE(is_sound(plan_of({{.operation = Operation{200}}}), code_then_data()));
    EXPECT_FALSE(is_sound(plan_of({{.pointer = Register{200}}}), code_then_data()));
    EXPECT_FALSE(is_sound(plan_of({{.file_offset = 1}, {.file_offset = 1}}), code_then_data()));
    EXPECT_FALSE(is_sound({.plans = {{.without_return_probes = {{{.return_probe = true}}}}}}, code_then_data()));
    EXPECT_FALSE(is_sound({.plans = {{.kind = AllocatorKind{200}}}}, code_then_data()));
}

TEST(Answers, ASlowPathIsCheckedLikeTheEntriesAndSharesNoOffsetWithThem) {
    const auto accepts = [](ProbePlan plan) { return is_sound({.plans = {std::move(plan)}}, code_then_data()); };
    const ProbeSet returning{{{.operation = Operation::Allocate, .return_probe = true}}};
    EXPECT_TRUE(accepts({.slow_path_with_return_probes = returning, .inner_code = {{0, 5}, {5, 9}}}));
    EXPECT_FALSE(accepts({.slow_path_without_return_probes = returning}));
    EXPECT_FALSE(accepts({.with_return_probes = returning, .slow_path_with_return_probes = returning}));
    EXPECT_FALSE(accepts({.slow_path_with_return_probes = {{{.operation = Operation::Free}}}}));
    EXPECT_FALSE(accepts({.slow_path_with_return_probes = {{{.file_offset = 100, .operation = Operation::Exit}}}}));
    EXPECT_FALSE(accepts({.inner_code = {{5, 9}, {0, 5}}}));
}

TEST(Answers, SegmentsMustLieInTheFileAndRowsBeInOrder) {
    EXPECT_TRUE(is_sound(code_then_data(), 150));
    EXPECT_FALSE(is_sound(code_then_data(), 149));
    EXPECT_FALSE(is_sound(FileHeader{.segments = {{.file_offset = 1, .size = UINT64_MAX}}}, 150));
    EXPECT_FALSE(is_sound(FileHeader{.build_id = "../x"}, 150));
    EXPECT_TRUE(is_sound(UnwindTable{{0, 1}, {5, 2}}));
    EXPECT_FALSE(is_sound(UnwindTable{{5, 1}, {5, 2}}));
}

TEST(FileHeader, TurnsOffsetsIntoAddresses) {
    EXPECT_EQ(code_then_data().address_of(105), 0x2005);
    EXPECT_EQ(code_then_data().address_of(150), std::nullopt);
}

TEST(Wire, GivesAValueBackWholeOrNotAtAll) {
    const ByteBuffer bytes = wire::encode(SourceLocation{{{"inner", "a.c", 7}, {"outer"}}, 0x1000});
    const auto location = wire::Decoder(bytes).next<SourceLocation>();
    ASSERT_TRUE(location);
    EXPECT_THAT(location->frames, testing::ElementsAre(testing::FieldsAre("inner", "a.c", 7),
                                                       testing::FieldsAre("outer", std::nullopt, std::nullopt)));
    EXPECT_EQ(location->function_address, 0x1000);
    for (std::size_t size = 0; size < bytes.size(); size++) {
        EXPECT_FALSE(wire::Decoder(ByteSpan(bytes).first(size)).next<SourceLocation>()) << size;
    }
}

TEST(Wire, RefusesWhatWouldTakeTooMuchMemory) {
    const auto decodes = [](std::uint32_t count) {
        ByteBuffer empty_strings = wire::encode(count);
        empty_strings.resize(std::size_t{8} * kMebibyte);
        return wire::Decoder(empty_strings).next<std::vector<std::string>>().has_value();
    };
    EXPECT_TRUE(decodes(1000));
    EXPECT_FALSE(decodes(2'000'000));
    EXPECT_FALSE(decodes(UINT32_MAX));
}

}  // namespace
}  // namespace heaptap::test
