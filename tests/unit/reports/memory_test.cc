#include <gmock/gmock.h>

#include "profd/api/reports.h"
#include "profd/format/folded.h"
#include "profd/format/input.h"
#include "profd/format/pprof.h"
#include "profd/query/diff.h"
#include "tests/unit/reports/made_profile.h"

namespace profd::test {
namespace {

const Selection kMemory{.type = TypeChoice::kMemory};

MadeProfile Holding(int seconds, int64_t cache) {
  MadeProfile profile;
  profile.info.observed = std::chrono::seconds(seconds);
  const TaskId task = profile.MakeTask({.pid = 7, .process = "app"});
  const auto hold = [&](StackId stack, Amount amount) {
    profile.Add({.task = task, .stack = stack, .type = SampleType::kMemory}, amount);
  };
  hold(profile.MakeStack("main;fill_cache;libjemalloc.so.2!arena_grow;libc.so.6!__memset_avx2"), {40, cache});
  const FrameId marker = profile.names.InternMarker(kNotSampledFrame);
  hold(profile.names.InternStack({&marker, 1}), {.value = 700});
  profile.Add({.task = task, .stack = profile.MakeStack("main;work")}, {.samples = 1, .value = kMs, .unseen = kMs});
  return profile;
}

TEST(Memory, IsInBytesAndStaysApartFromTime) {
  const MadeProfile profile = Holding(10, 4096);
  EXPECT_EQ(WriteFolded(*Select(profile, kMemory)),
            "app;[not sampled] 700\napp;main;fill_cache;arena_grow;__memset_avx2 4096\n");
  EXPECT_EQ(WriteFolded(*Select(profile, {.type = TypeChoice::kWall})), "app;main;work 1000\n");
}

TEST(Memory, BelongsToTheCallerOfTheAllocator) {
  const Top top = *ComputeTop(*Select(Holding(10, 4096), kMemory), {}, kMemory);
  EXPECT_EQ(top.rows.at(0).name, "fill_cache");
  EXPECT_THAT(TopToJson(top, {}), testing::HasSubstr(R"("self_bytes": 4096)"));
}

TEST(Memory, SurvivesARecordingAndADump) {
  const MadeProfile profile = Holding(10, 4096);
  EXPECT_EQ(SpellOut(*ReadProfile(WritePprof(profile))), SpellOut(profile));
  const Profile selected = *Select(profile, kMemory);
  EXPECT_EQ(SpellOut(*ReadProfile(WritePprof(selected, {.type = TypeChoice::kMemory}))), SpellOut(selected));
}

TEST(Memory, IsComparedWithoutScaling) {
  Profile before = *Select(Holding(600, 4096), kMemory);
  Profile after = *Select(Holding(10, 8192), kMemory);
  EXPECT_EQ(PrepareToCompare(before, after, kMemory)->factor, 1);
}

}  // namespace
}  // namespace profd::test
