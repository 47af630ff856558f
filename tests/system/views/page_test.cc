#include <gmock/gmock.h>

#include <random>
#include <unordered_set>

#include "profd/format/pprof.h"
#include "tests/system/views/browser.h"
#include "tests/unit/views/known_profile.h"

namespace profd::test {
namespace {

using testing::AllOf;
using testing::EndsWith;
using testing::Ge;
using testing::HasSubstr;
using testing::Le;
using testing::StartsWith;

class Page : public BrowserTest {
 protected:
  void OpenFile(const std::string& input, const Command& arguments, const std::string& name = "page.html") {
    OutputOf(Concat(Concat({ProfctlPath()}, arguments), {"--input", dir.Write("input", input), "-o", dir.Path(name)}));
    page().Open("file://" + dir.Path(name));
  }
  void OpenShop(const Command& options = {}) { OpenFile(WritePprof(ShopProfile()), Concat({"dump"}, options)); }

  static void TabTo(const std::string& selector) {
    for (int presses = 0; presses == 0 || page().Evaluate("document.activeElement.matches('" + selector + "')") != true;
         ++presses) {
      ASSERT_LT(presses, 30) << selector;
      page().Type("\t");
    }
  }
  // What is under the keyboard's cursor.
  static std::string VisitGraph() {
    TabTo("#graph");
    return page().Text("#tooltip");
  }

  // Of the lowest pixel of a row, which no label touches.
  static int Hue(int row, double across) {
    return page().Evaluate(fmt::format(R"((() => {{
      const canvas = document.querySelector("#graph canvas");
      const [r, g, b] = canvas.getContext("2d").getImageData({} * canvas.width, {}, 1, 1).data;
      return Math.round(Math.atan2(Math.sqrt(3) * (g - b), 2 * r - g - b) * 180 / Math.PI);
    }})())",
                                       across, row * 20 + 18));
  }
};

TEST_F(Page, TooltipsGiveEachBoxItsTimeAndAClickZooms) {
  OpenShop();
  EXPECT_EQ(page().Text("#summary"), "10.0 s from 10.0 s observed, 14 Nov 2023 22:13:20 to 22:13:30 UTC");
  EXPECT_EQ(Tooltip(Box(1, 0.79)), "shop total 8.00 s 80.0% self 0 0.0%");
  EXPECT_EQ(Tooltip(Box(4, 0.45)), "render user · app total 2.90 s 29.0% self 2.00 s 20.0%");
  EXPECT_EQ(Tooltip(Box(5, 0.65)), "vfs_write kernel total 1.00 s 10.0% self 1.00 s 10.0%");

  page().Click(Box(4, 0.45));
  EXPECT_THAT(Tooltip(Box(4, 0.99)), StartsWith("render "));
  page().Reload();
  EXPECT_THAT(Tooltip(Box(6, 0.3)), StartsWith("parse user · app total 900 ms 9.0%"));
  page().Type("\x1b");
  EXPECT_THAT(Tooltip(Box(4, 0.01)), StartsWith("parse user · app total 3.00 s"));
}

TEST_F(Page, SearchCountsEachStackOnce) {
  OpenShop();
  page().Type("/RENDER");
  EXPECT_EQ(page().Text("#matched"), "29.0% of all, 2.90 s");
  page().Type("|^parse$");
  EXPECT_EQ(page().Text("#matched"), "59.0% of all, 5.90 s");
  page().Type("\x1b/[softirq]");
  EXPECT_EQ(page().Text("#matched"), "4.0% of all, 400 ms");
  page().Type("(");
  EXPECT_EQ(page().Text("#matched"), "no match");
}

TEST_F(Page, TheInvertedViewAndTheTablesAgreeWithTheInput) {
  OpenShop();
  page().Click("#tab-inverted");
  EXPECT_EQ(Tooltip(Box(1, 0.38)), "parse user · app total 3.90 s 39.0%");
  EXPECT_EQ(Tooltip(Box(2, 0.38)), "render user · app total 900 ms 9.0%");

  page().Click("#tab-table");
  EXPECT_THAT(page().Text("#functions tbody"),
              StartsWith("parse 3.90 s 39.0% 3.90 s 39.0% app render 2.00 s 20.0% 2.90 s 29.0% app"));
  page().Click("#functions tbody tr");
  EXPECT_THAT(Tooltip(Box(1, 0.5, "#callers")), StartsWith("serve user · app total 3.00 s"));
  page().Click("#functions th:nth-child(3)");
  EXPECT_EQ(page().Text("#functions tbody tr"), "main 0 0.0% 8.00 s 80.0% app");
  page().Click("#functions th:nth-child(3)");
  EXPECT_THAT(page().Text("#functions tbody tr"), StartsWith("net_rx 400 ms")) << "the other way";

  page().Click("#tab-threads");
  EXPECT_THAT(page().Text("#threads tbody tr"), StartsWith("web shop 6.90 s 0 3.10 s disk 1,234 0 100 101"))
      << "a page of CPU time knows why threads waited";
}

TEST_F(Page, ColoursTellUserKernelJitAndWaitsApartInBothThemes) {
  OpenShop({"--type", "wall"});
  EXPECT_EQ(page().Text("#legend"), "user kernel JIT off-CPU off-CPU, kernel");
  std::vector<std::string> backgrounds;
  for (int theme = 0; theme < 2; ++theme) {
    EXPECT_THAT(Hue(4, 0.3), AllOf(Ge(25), Le(50))) << "parse";
    EXPECT_THAT(Hue(5, 0.72), AllOf(Ge(-10), Le(15))) << "vfs_write";
    EXPECT_THAT(Hue(4, 0.8), AllOf(Ge(95), Le(125))) << "hot_loop";
    EXPECT_THAT(Hue(4, 0.1), AllOf(Ge(-170), Le(-140))) << "wait_for_db";
    backgrounds.push_back(page().Evaluate("getComputedStyle(document.body).backgroundColor"));
    page().Click("#theme");
    page().Reload();
  }
  EXPECT_NE(backgrounds[0], backgrounds[1]) << "the theme outlasts a reload";
  page().Click("#tab-table");
  EXPECT_THAT(page().Text("#functions tbody"), HasSubstr("wait_for_db 3.10 s 23.7% 3.10 s 23.7%"));
}

TEST_F(Page, ScriptFramesHaveAColourOfTheirOwn) {
  Profile profile;
  profile.Add({.stack = StackOf(profile.names, "main s:shop.py:total")}, Milliseconds(1));
  OpenFile(WritePprof(profile), {"dump"});
  EXPECT_EQ(page().Text("#legend"), "user script");
  EXPECT_THAT(Hue(2, 0.5), AllOf(Ge(-55), Le(-35)));
}

TEST_F(Page, IdleWaitsComeLastAmongFunctionsAndThreads) {
  Profile profile = TimedProfile();
  const TaskId spare = TaskOf(profile.names, 100, 100, "shop", "spare");
  profile.Add({.task = spare, .type = SampleType::kBlocked, .reason = WaitReason::kPoll, .idle = Idle::kYes},
              Milliseconds(7000));
  profile.AddThread(spare, {.blocked = std::chrono::seconds(7)});
  OpenFile(WritePprof(profile), {"dump", "--type", "blocked"});
  page().Type("4");
  EXPECT_THAT(page().Text("#threads tbody"),
              AllOf(StartsWith("web shop 4.00 s 0 6.00 s 93.8% idle"), HasSubstr("7.00 s idle")));
  page().Type("3");
  EXPECT_THAT(page().Text("#functions tbody"),
              AllOf(StartsWith("take_lock 372 ms 2.9% 372 ms 2.9% app"), HasSubstr("await_work idle 5.63 s")));
}

TEST_F(Page, AGraphOpensWhereItsStacksPartWays) {
  std::string trunk;
  for (int depth = 0; depth < 80; ++depth) trunk += fmt::format("f{};", depth);
  OpenFile(trunk + "parse 60\n" + trunk + "render 40\n", {"dump"});
  const int bottom = page().Evaluate("document.querySelector('#graph').clientHeight");
  EXPECT_THAT(Tooltip(page().At("#graph", 0.8, bottom - 10)), StartsWith("render "));
}

TEST_F(Page, EachMatchCanBeReachedHoweverDeepOrNarrow) {
  std::string deep;
  for (int depth = 0; depth < 80; ++depth) deep += fmt::format("f{};", depth);
  OpenFile("main;needle_a 50000\nmain;" + deep + "needle_b 40000\nmain;rest 9999\nmain;rare;needle_c 1\n", {"dump"});
  page().Type("/needle");
  EXPECT_EQ(page().Evaluate("document.querySelector('#graph').dataset.below"), "1");
  for (const std::string view : {"flame", "inverted"}) {
    page().Click("#tab-" + view);
    for (const char* name : {"needle_a", "needle_b", "needle_c"}) {
      page().Click("#next");
      EXPECT_THAT(VisitGraph(), StartsWith(name)) << view;
    }
    EXPECT_EQ(page().Text("#match"), "3 of 3");
  }
  page().Click("#previous");
  EXPECT_THAT(VisitGraph(), StartsWith("needle_b"));
}

TEST_F(Page, AMenuFocusesHidesCollapsesAndCopies) {
  OpenShop();
  const auto choose = [](Point box, int item) {
    page().RightClick(box);
    page().Type(std::string(item, '\v') + "\n");
  };
  choose(Box(4, 0.45), 3);
  EXPECT_EQ(page().Text("#edits"), "Collapsed: render");
  EXPECT_THAT(Tooltip(Box(5, 0.32)), StartsWith("parse user · app total 900 ms"));
  choose(Box(4, 0.45), 0);
  EXPECT_EQ(Tooltip(Box(1, 0.5)), "render user · app total 2.90 s 100.0% self 2.00 s 69.0%");
  choose(Box(2, 0.1), 1);
  EXPECT_EQ(Tooltip(Box(1, 0.5)), "render user · app total 2.90 s 100.0% self 2.90 s 100.0%");
  for (int chip = 0; chip < 3; ++chip) page().Click("#edits .chip");
  choose(Box(4, 0.1), 2);
  EXPECT_THAT(page().Text("#summary"), StartsWith("6.10 s from")) << "without both stacks of parse";

  page().Evaluate("addEventListener('copy', (event) => (window.copied = event.clipboardData.getData('text/plain')))");
  choose(Box(3, 0.1), 5);
  EXPECT_EQ(page().Evaluate("window.copied"), "serve");
}

TEST_F(Page, TheKeyboardAloneZoomsAndTheZoomCarriesOverToFunctions) {
  OpenShop();
  EXPECT_THAT(VisitGraph(), StartsWith("all"));
  page().Type("\v\v\v\v\f\n3");
  EXPECT_EQ(page().Text("#edits"), "Zoom: render");
  EXPECT_THAT(page().Text("#functions tbody"), StartsWith("render 2.00 s 69.0% 2.90 s 100.0% app parse 900 ms 31.0%"));
  TabTo("#functions tbody tr");
  page().Type("\v\n");
  EXPECT_THAT(Tooltip(Box(1, 0.5, "#callers")), StartsWith("render user · app total 900 ms"));

  page().Type("2");
  page().Click(Box(1, 0.1));
  page().Type("3");
  EXPECT_THAT(page().Text("#functions tbody"), StartsWith("parse 3.90 s 100.0%")) << "from the inverted graph too";
}

TEST_F(Page, WhatIsShownIsSavedAsAPageOrAPicture) {
  OpenFile(WritePprof(HostileProfile()), {"dump"});
  page().SaveDownloadsIn(dir.path());
  page().Type("/pwned");
  page().Click("#save");
  page().Type("\v\n");
  page().Click("#tab-table");
  page().Click("#save");
  page().Type("\n");
  const std::string saved = dir.Path("profd-input-CPU-time");
  ASSERT_TRUE(WaitUntil([&] { return Exists(saved + ".png") && Exists(saved + ".html"); }));
  EXPECT_THAT(ReadText(saved + ".png"), StartsWith("\x89PNG"));
  page().Open("file://" + saved + ".html");
  EXPECT_THAT(page().Text("#functions"), HasSubstr(std::string(kHostileStart)));
  EXPECT_EQ(page().Text("#matched"), "100.0% of all, 1.00 s");
}

TEST_F(Page, NamesAreWholeAtAnyWidth) {
  Profile profile = ShopProfile();
  const std::string name = "shop::storage::Cache<std::pair<int,long>>::evict_the_least_recently_used";
  const TaskId task = TaskOf(profile.names, 9, 9, "an-order-process", "a-long-thread-name");
  profile.Add({task, StackOf(profile.names, name)}, Milliseconds(9000));
  profile.AddThread(task, {.cpu = std::chrono::seconds(9)});
  OpenFile(WritePprof(profile), {"dump"});
  for (const int width : {1280, 390}) {
    page().Resize(width, 800);
    for (const char* view : {"3", "4"}) {
      page().Type(view);
      if (view[0] == '3') page().Click("#functions tbody tr");
      EXPECT_THAT(page().Text("main"), HasSubstr(view[0] == '3' ? name : "a-long-thread-name an-order-process"));
      EXPECT_EQ(Overflowing(), "") << width;
    }
  }
}

TEST_F(Page, ADiffIsRedAndBlueAndAllowsForLength) {
  Profile before;
  before.info.observed = std::chrono::seconds(5);
  const TaskId web = TaskOf(before.names, 1, 1, "shop", "web");
  before.Add({web, StackOf(before.names, "main serve parse")}, Milliseconds(500));
  before.AddThread(web, {.cpu = std::chrono::milliseconds(500)});
  before.Add({TaskOf(before.names, 2, 2, "cron", "cron"), StackOf(before.names, "gone")}, Milliseconds(2000));
  OpenFile(WritePprof(ShopProfile()), {"diff", "--format", "html", "--baseline", dir.Write("old", WritePprof(before))});

  EXPECT_EQ(Tooltip(Box(4, 0.1)), "parse user · app before 1.00 s 20.0% after 3.00 s 30.0% change +2.00 s +200.0%");
  EXPECT_THAT(Hue(4, 0.1), AllOf(Ge(-10), Le(10)));
  EXPECT_EQ(Tooltip(Box(2, 0.7)), "gone user · app before 4.00 s 80.0% after 0 0.0% change -4.00 s -100.0%");
  EXPECT_THAT(Hue(2, 0.7), AllOf(Ge(-160), Le(-130)));
  page().Type("4");
  EXPECT_THAT(page().Text("#threads tbody tr"), StartsWith("web shop +5.90 s 1.00 s → 6.90 s"));
}

TEST_F(Page, ADiffThatIsNotScaledSaysSo) {
  OpenFile("main;a 30\n", {"diff", "--no-normalize", "--baseline", dir.Write("old", "main;a 10\n")});
  EXPECT_EQ(page().Text("#summary"), "Before: 10 samples. After: 30 samples.");
  EXPECT_THAT(page().Text("#notes"), StartsWith("The values are not scaled."));
}

TEST_F(Page, HostileNamesStayTextInThePage) {
  OpenFile(WritePprof(HostileProfile()), {"dump", "--comm", std::string(kHostileName)});
  const std::string name(kHostileStart);
  EXPECT_THAT(page().Text("#title"), HasSubstr(name));
  EXPECT_THAT(Tooltip(Box(2, 0.5)), StartsWith(name));
  page().Click("#tab-table");
  EXPECT_THAT(page().Text("#functions"), HasSubstr(name));
  page().Click("#tab-threads");
  EXPECT_THAT(page().Text("#threads"), HasSubstr(name));
  EXPECT_EQ(page().Evaluate("document.querySelectorAll('img, script').length"), 2);
}

TEST_F(Page, HostileNamesStayTextInTheSvg) {
  OpenFile(WritePprof(HostileProfile()), {"dump", "--comm", std::string(kHostileName)}, "graph.svg");
  EXPECT_EQ(page().Evaluate("document.querySelectorAll('parsererror, img, script').length"), 1);
  EXPECT_THAT(page().Evaluate("document.querySelectorAll('title')[2].textContent").get<std::string>(),
              StartsWith(std::string(kHostileStart)));
}

TEST_F(Page, TheSvgIsDrawnToScaleAndZooms) {
  OpenFile(WritePprof(ShopProfile()), {"dump"}, "graph.svg");
  const std::string render =
      "[...document.querySelectorAll('title')].find((title) => title.textContent === 'render (2.90 s, 29.0%)')"
      ".parentNode.querySelector('rect').getBoundingClientRect()";
  const nlohmann::json box = page().Evaluate(render);
  EXPECT_NEAR(box["width"].get<double>(), 0.29 * 1200, 1);
  page().Click(Point{box["x"].get<int>() + 100, box["y"].get<int>() + 8});
  EXPECT_NEAR(page().Evaluate(render)["width"].get<double>(), 1200, 1);
}

TEST_F(Page, AHundredThousandStacksAndAThousandFramesAreAllThere) {
  std::string folded;
  for (int stack = 0; stack < 100'000; ++stack) {
    folded += fmt::format("wide;a{};b{};leaf{}x 1\n", stack % 10, stack % 1000, stack);
  }
  for (int depth = 1; depth <= 1000; ++depth)
    folded += fmt::format("deep{}x{}", depth, depth < 1000 ? ";" : " 300000\n");
  OpenFile(folded, {"dump"});
  EXPECT_EQ(page().Text("#summary"), "400,000 samples");
  page().Evaluate("document.querySelector('#graph').scrollTop = 1e6");
  const int bottom = page().Evaluate("document.querySelector('#graph').clientHeight");
  EXPECT_THAT(Tooltip(page().At("#graph", 0.5, bottom - 10)), StartsWith("deep1000x user total 300,000 samples 75.0%"));
  page().Type("/leaf7");
  EXPECT_EQ(page().Text("#matched"), "2.8% of all, 11,111 samples");
}

TEST_F(Page, ANameThatDoesNotFitKeepsTheFunctionsOwn) {
  OpenFile("wide 85\nshop::storage::Cache<std::pair<int, long>>::evict(std::string const&) 15\n", {"dump"});
  page().Evaluate(
      "void (window.labels = [], CanvasRenderingContext2D.prototype.fillText = (text) => labels.push(text))");
  page().Type("21");
  EXPECT_THAT(page().Evaluate("labels.at(-1)").get<std::string>(), AllOf(StartsWith("…"), EndsWith("::Cache::evict")));
}

// Call paths through 20,000 functions, 10 to 50 deep, that part ways below the fifth frame.
std::string BushyStacks(size_t count) {
  std::mt19937 random(1);
  std::geometric_distribution<uint32_t> branch(0.7);
  std::vector<std::string> names(20'000);
  for (size_t i = 0; i < names.size(); ++i) names[i] = fmt::format("Class{}::method{};", i % 613, i);
  std::unordered_set<std::string> stacks;
  std::string folded;
  while (stacks.size() < count) {
    std::string stack;
    for (size_t depth = 0, end = 10 + random() % 41, function = 0; depth < end; ++depth) {
      function = (function * 31 + 7 + (depth > 4 ? branch(random) * 131 : 0)) % names.size();
      stack += names[function];
    }
    if (stacks.insert(stack).second) folded.append(stack).append(" 1\n");
  }
  return folded;
}

// The limit is only there to catch work that grows with the square. docs/views.md has the times that this prints.
TEST_F(Page, StaysQuickAtAHundredThousandDeepStacks) {
  const auto timed = [](const char* step, const std::function<void()>& work) {
    const MonoTime start = MonoNow();
    work();
    const double seconds = Seconds(MonoNow() - start);
    fmt::print("{}: {:.2f} s\n", step, seconds);
    EXPECT_LT(seconds, 20) << step;
  };
  const auto click = [](const std::string& selector) {
    page().Evaluate("document.querySelector('" + selector + "').click(), document.body.offsetHeight");
  };
  const std::string input = dir.Write("input", BushyStacks(100'000));
  timed("write", [&] { OutputOf({ProfctlPath(), "dump", "--input", input, "-o", dir.Path("page.html")}); });
  timed("open", [&] { page().Open("file://" + dir.Path("page.html")); });
  timed("search", [&] { page().Type("/7"); });
  EXPECT_EQ(page().Text("#matched"), "100.0% of all, 100,000 samples");
  timed("invert", [&] { click("#tab-inverted"); });
  timed("table", [&] { click("#tab-table"); });
  timed("callers", [&] { click("#functions tbody tr"); });
  EXPECT_EQ(page().Text("#neighbours"), "Callers Callees");
}

}  // namespace
}  // namespace profd::test
