#include "profd/flame/flame.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "profd/flame/live_page.h"
#include "profd/format/folded.h"
#include "tests/unit/views/known_profile.h"

namespace profd::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

std::string FoldedFromSpeedscope(const json& file) {
  const json& profile = file["profiles"][0];
  std::vector<std::string> lines;
  for (size_t sample = 0; sample < profile["samples"].size(); ++sample) {
    std::string line;
    for (const size_t frame : profile["samples"][sample]) {
      line.append(line.empty() ? "" : ";").append(file["shared"]["frames"][frame]["name"].get<std::string>());
    }
    lines.push_back(fmt::format("{} {}\n", line, profile["weights"][sample].get<int64_t>() / 1000));
  }
  std::ranges::sort(lines);
  std::string folded;
  for (const std::string& line : lines) folded += line;
  return folded;
}

TEST(Speedscope, HoldsTheStacksOfFoldedOutput) {
  const Profile profile = ShopProfile();
  for (const bool threads : {false, true}) {
    const json file = json::parse(FlameSpeedscope(profile, {.threads = threads}));
    EXPECT_EQ(FoldedFromSpeedscope(file), WriteFolded(profile, {.threads = threads}));
    EXPECT_EQ(file["profiles"][0]["unit"], "nanoseconds");
    EXPECT_EQ(file["profiles"][0]["endValue"], 13'100'000'000);
  }
}

TEST(Speedscope, WakersFollowTheWait) {
  const Profile blocked = *Select(ShopProfile(), {.type = TypeChoice::kBlocked});
  EXPECT_EQ(FoldedFromSpeedscope(json::parse(FlameSpeedscope(blocked, {.wakers = true}))),
            "shop;main;serve;wait_for_db;folio_wait_[k];schedule_[k];--;unlock_page;start;backup 3100000\n");
}

TEST(Speedscope, HostileNamesStayText) {
  const json file = json::parse(FlameSpeedscope(HostileProfile(), {}));
  EXPECT_THAT(file["shared"]["frames"][1]["name"].get<std::string>(), StartsWith(std::string(kHostileStart)));
}

TEST(FlameGraph, EventsAndSamplesAreNotShownAsTime) {
  Profile faults;
  faults.info.measure = {"page_faults", "count"};
  faults.Add({.stack = StackOf(faults.names, "main touch")}, {.samples = 12, .value = 1200});
  EXPECT_THAT(FlameSvg(faults, {}), HasSubstr("<title>touch (1,200 page faults, 100.0%)</title>"));
  EXPECT_THAT(FlameSvg(faults, {.count_samples = true}), HasSubstr("<title>touch (12 samples, 100.0%)</title>"));
  EXPECT_EQ(json::parse(FlameSpeedscope(faults, {}))["profiles"][0]["unit"], "none");
  EXPECT_EQ(json::parse(PageData({.shown = &faults}, {}))["unit"], "page faults");
}

TEST(FlameGraph, TheHeadingSaysWhatWasSelected) {
  const FlameOptions options{.title = "shop.pb.gz",
                             .selection = {.type = TypeChoice::kBlocked, .labels = {{"thread", {"web"}}}}};
  EXPECT_THAT(FlameSvg(*Select(ShopProfile(), options.selection), options),
              HasSubstr(">shop.pb.gz: blocked time, thread web<"));
}

TEST(FlameGraph, AnEmptyProfileDrawsNothing) {
  EXPECT_THAT(FlameSvg({}, {}), Not(HasSubstr("<title>")));
  EXPECT_TRUE(json::parse(FlameSpeedscope({}, {}))["profiles"][0]["samples"].empty());
}

TEST(FlameGraph, AStackOfTwentyThousandFramesIsDrawnWhole) {
  Profile profile;
  const std::vector<FrameId> frames(20'000, profile.names.InternMarker("again"));
  profile.Add({.stack = profile.names.InternStack(frames)}, Milliseconds(1));
  EXPECT_THAT(FlameSvg(profile, {}), HasSubstr(R"(y="360000")"));
}

TEST(FlameGraph, ScriptFramesHaveAColourOfTheirOwn) {
  Profile profile;
  profile.Add({.stack = StackOf(profile.names, "main j:compiled s:shop.py:total")}, Milliseconds(1));
  const std::string svg = FlameSvg(profile, {});
  const auto hue = [&](const std::string& name) {
    return std::stoi(svg.substr(svg.find("hsl(", svg.find("<title>" + name)) + 4));
  };
  EXPECT_NEAR(hue("shop.py:total"), 315, 6);
  EXPECT_NEAR(hue("compiled"), 110, 6);
}

}  // namespace
}  // namespace profd::test
