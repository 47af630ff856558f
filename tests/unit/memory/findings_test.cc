#include <gmock/gmock.h>

#include <cmath>
#include <functional>
#include <random>

#include "profd/query/top.h"
#include "profd/why/why.h"

namespace profd::test {
namespace {

using namespace std::chrono_literals;

constexpr WallTime kEnd = std::chrono::sys_days(std::chrono::year(2026) / 3 / 1);

// What `why` finds in the last five minutes of an idle service that has run for `age`, and that holds `mebibytes` of
// its age in seconds in `remember`, beside 100 MiB that have no stack.
std::vector<Finding> FindingsOf(Duration age, const std::function<double(double)>& mebibytes, int32_t pid = 7) {
  const auto fetch = [&](const ProfileQuery& query) {
    const WallTime until = std::chrono::floor<std::chrono::seconds>(query.until.value_or(kEnd));
    Profile profile;
    profile.info = {.range = {query.since, until}, .observed = until - query.since, .cpus = 2};
    Dictionary& names = profile.names;
    const auto add = [&](SampleKey key, std::string_view function, double value) {
      const FrameId frame = function == kNotSampledFrame ? names.InternMarker(function)
                                                         : names.Intern(Frame{.function = names.Intern(function)});
      key.task = names.Intern(Task{.pid = pid,
                                   .process = names.Intern("shop"),
                                   .unit = names.Intern("shop.service"),
                                   .command = names.Intern("shop")});
      key.stack = names.InternStack({&frame, 1});
      if (until > kEnd - age) profile.Add(key, {.value = std::llround(value)});
    };
    add({.type = SampleType::kBlocked, .reason = WaitReason::kPoll, .idle = Idle::kYes}, "serve", 1e9);
    add({.type = SampleType::kMemory}, kNotSampledFrame, 100 << 20);
    add({.type = SampleType::kMemory}, "remember", mebibytes(Seconds(until - (kEnd - age))) * (1 << 20));
    return Select(profile, query.selection);
  };
  return Diagnose(fetch, {.since = kEnd - 5min})->findings;
}

TEST(GrowthFinding, NamesTheFunctionOfASteadyRise) {
  for (const auto& [age, rate] : {std::pair<Duration, double>{1h, 0.2}, {70s, 40}}) {
    const std::vector<Finding> findings = FindingsOf(age, [&, rate = rate](double seconds) { return rate * seconds; });
    ASSERT_EQ(findings.size(), 1) << rate;
    EXPECT_EQ(findings[0].kind, "memory_growth");
    EXPECT_EQ(findings[0].function, "remember");
    EXPECT_THAT(findings[0].text, testing::HasSubstr("record --heap -p 7"));
  }
}

TEST(GrowthFinding, WithoutPidsLeadsToTheCommandInItsUnit) {
  const std::vector<Finding> findings = FindingsOf(1h, [](double t) { return t / 5; }, /*pid=*/0);
  EXPECT_THAT(CommandLineOf(findings.at(0).next, {}),
              testing::StartsWith("diff --type memory --unit shop.service --command shop "));
}

TEST(GrowthFinding, SeesALeakUnderMemoryThatComesAndGoes) {
  const std::vector<Finding> findings = FindingsOf(1h, [](double t) { return t / 5 + 15 * std::fmod(t / 37, 1); });
  ASSERT_EQ(findings.size(), 1);
  EXPECT_EQ(findings[0].function, "remember");
  EXPECT_THAT(findings[0].text, testing::Not(testing::HasSubstr("warming up")));
  EXPECT_THAT(FindingsOf(90s, [](double t) { return t; }).at(0).text, testing::HasSubstr("warming up"));
}

TEST(GrowthFinding, IsNotMadeOfNoise) {
  size_t findings = 0;
  for (int service = 0; service < 200; ++service) {
    findings +=
        FindingsOf(1h, [&](double t) { return std::mt19937(10'000 * service + std::lround(t))() % 500; }).size();
  }
  EXPECT_EQ(findings, 0);
}

TEST(GrowthFinding, IsNotMadeOfAHealthyService) {
  const auto is_quiet = [](Duration age, const auto& mebibytes) { return FindingsOf(age, mebibytes).empty(); };
  EXPECT_TRUE(is_quiet(1h, [](double) { return 500; })) << "steady";
  EXPECT_TRUE(is_quiet(4min, [](double t) { return t / 5; })) << "warming up";
  EXPECT_TRUE(is_quiet(4min, [](double t) { return 2000 * (1 - std::exp(-t / 80)); })) << "a cache that fills";
  EXPECT_TRUE(is_quiet(4min, [](double t) { return 10 * std::min(t, 200.0); })) << "a cache that is full";
  EXPECT_TRUE(is_quiet(1h, [](double t) { return 5 * std::fmod(t + 130, 140); })) << "garbage that is collected";
  EXPECT_TRUE(is_quiet(1h, [](double t) { return t / 1000 + (t > 3590 ? 500 : 0); })) << "one large request";
}

TEST(GrowthSite, OfACollectorsThreadIsNotMemcpy) {
  Profile profile;
  Dictionary& names = profile.names;
  const std::array frames = {
      names.Intern(Frame{.function = names.Intern("__memcpy_avx2"), .module = names.Intern("libc.so.6")}),
      names.Intern(Frame{.function = names.Intern("evacuate"), .module = names.Intern("libvm.so"), .runtime = true})};
  profile.Add({.stack = names.InternStack(frames), .type = SampleType::kMemory}, {1, 4096});
  EXPECT_EQ(ComputeTop(profile, {}, {.type = TypeChoice::kMemory})->rows.at(0).name, "evacuate");
}

}  // namespace
}  // namespace profd::test
