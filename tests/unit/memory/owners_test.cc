#include "daemon/memory/owners.h"

#include <gmock/gmock.h>

#include <map>

namespace profd::test {
namespace {

constexpr int64_t kPage = 4096;

class Owning : public testing::Test {
 protected:
  void Claim(uint32_t number, uint32_t pages, const account::TraceRef& trace) {
    owners_.AddClaim({.thread = {.pid = 7}, .sequence = number, .weight = pages}, trace);
  }
  void Census(uint32_t last_claim, std::vector<uint32_t> claims, uint32_t flags = kAbiCensusBegins | kAbiCensusEnds) {
    AbiCensus part{.flags = flags, .last_claim = last_claim, .count = static_cast<uint32_t>(claims.size())};
    std::ranges::copy(claims, part.claims);
    owners_.AddCensus(part);
  }
  // The pages of `steady_` and of `rough_`.
  std::pair<int64_t, int64_t> Sweep(AbiResident resident) {
    owners_.AddTotals({.thread = {.pid = 7}, .resident = resident});
    const memory::Snapshot snapshot = owners_.EndSlice();
    std::pair<int64_t, int64_t> pages;
    for (const memory::Holding& holding : snapshot.processes.at(0).holdings) {
      (holding.trace == steady_ ? pages.first : pages.second) += holding.bytes / kPage;
    }
    return pages;
  }

  memory::Owners owners_;
  account::TraceRef steady_ = std::make_shared<account::Trace>();
  account::TraceRef rough_ = std::make_shared<account::Trace>();
};

TEST_F(Owning, ACensusEndsOnlyTheClaimsThatItCouldHaveSeen) {
  Claim(kAbiClaimNumberMask - 1, 128, rough_);
  Claim(kAbiClaimNumberMask, 128, steady_);
  Claim(0, 128, steady_);
  Census(kAbiClaimNumberMask, {}, kAbiCensusBegins);
  EXPECT_THAT(Sweep({1000, 0}), testing::Pair(256, 128));
  Census(kAbiClaimNumberMask, {2U * kAbiClaimNumberMask});
  EXPECT_THAT(Sweep({1000, 0}), testing::Pair(256, 0));
}

TEST_F(Owning, AnExcessIsTakenFromTheRoughestEstimate) {
  for (uint32_t number = 1; number <= 100; ++number) Claim(number, 128, steady_);
  Claim(101, 16384, rough_);
  const auto [steady, rough] = Sweep({13'800, 0});
  EXPECT_NEAR(steady, 12'800, 128);
  EXPECT_NEAR(steady + rough, 13'796, 4);
}

TEST_F(Owning, SharedPagesThatWereUnmappedDoNotPassForAnonymousOnes) {
  Claim(1, 128, rough_);
  Claim(2, 128, steady_);
  Census(2, {2 * 1 + 1, 2 * 2});
  EXPECT_THAT(Sweep({1000, 0}), testing::Pair(128, 0));
}

TEST_F(Owning, ManyLightStacksAreThinnedWithoutBiasAndThenStayPut) {
  for (uint32_t number = 1; number <= 300; ++number) Claim(number, 128, steady_);
  for (uint32_t number = 301; number <= 10'300; ++number) Claim(number, 128, std::make_shared<account::Trace>());
  const auto sweep = [&] {
    owners_.AddTotals({.thread = {.pid = 7}, .resident = {2'000'000, 0}});
    const memory::Snapshot snapshot = owners_.EndSlice();
    std::map<account::TraceRef, int64_t> pages;
    for (const memory::Holding& holding : snapshot.processes.at(0).holdings)
      pages[holding.trace] = holding.bytes / kPage;
    return pages;
  };
  const auto first = sweep();
  EXPECT_NEAR(first.size(), 400, 2);
  EXPECT_EQ(first.at(steady_), 300 * 128);
  EXPECT_NEAR(Sweep({2'000'000, 0}).second, 10'000 * 128, 2.0 * 10'000 * 128 / 399);
  EXPECT_GE(std::ranges::count_if(sweep(), [&](const auto& entry) { return first.contains(entry.first); }), 398);
}

TEST_F(Owning, AVictimIsReportedOnceWithWhatItHeld) {
  Claim(1, 128, steady_);
  for (int mark = 0; mark < 2; ++mark) owners_.AddKill({.victim = {.pid = 7}, .resident = {200, 0}});
  Census(1, {});
  const memory::Snapshot snapshot = owners_.EndSlice();
  EXPECT_TRUE(snapshot.processes.empty());
  ASSERT_EQ(snapshot.kills.size(), 1);
  EXPECT_EQ(snapshot.kills[0].victim.holdings.at(0).bytes, 128 * kPage);
}

}  // namespace
}  // namespace profd::test
