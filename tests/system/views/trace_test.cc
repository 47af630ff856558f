#include <gmock/gmock.h>

#include "tests/support/recording.h"
#include "tests/support/requirements.h"
#include "tests/system/views/browser.h"

namespace profd::test {
namespace {

using nlohmann::json;
using Trace = BrowserTest;

// A serial step, two compilations side by side, and then a third that needs both.
constexpr const char* kMakefile = R"(last.o: heavy.o light.o
heavy.o light.o: prepared
prepared: ; sleep 0.2; touch $@
%.o: %.cc ; g++ -fconstexpr-ops-limit=999999999 -c $<
)";

std::string SourceThatCosts(int rounds) {
  return "constexpr long Sum() { long sum = 0; for (int i = 0; i < " + std::to_string(rounds) +
         "; ++i) for (int j = 0; j < 1000; ++j) sum += i ^ j; return sum; }\nstatic_assert(Sum() > 0);\n";
}

// Chromium's own viewer, with its importer's model of the trace.
constexpr const char* kImport = R"(((text) => {
  const model = new tr.Model();
  new tr.importer.Import(model).importTraces([text]);
  const threads = model.getAllThreads();
  const slices = (wanted) => threads.filter(wanted).flatMap((thread) => thread.sliceGroup.slices);
  return {
    warnings: model.importWarnings.map((warning) => warning.message),
    wakeups: model.flowEvents.length,
    lives: Object.fromEntries(slices((t) => t.parent.name == "All processes").map((s) => [s.title, [s.start, s.end]])),
    slept: slices((t) => t.parent.name == "sleep").filter((s) => s.title == "blocked: sleep").map((s) => s.duration),
    ran: slices((t) => t.parent.name == "cc1plus heavy.cc").filter((s) => s.title == "running").reduce((sum, s) => sum + s.duration, 0),
    under: slices((t) => t.parent.name == "cc1plus heavy.cc").find((s) => s.title == "c_parse_file")?.ancestorSlices.map((s) => s.title),
  };
}))";

TEST_F(Trace, OfABuildShowsItsSerialPhasesInARealViewer) {
  PROFD_REQUIRE_BPF();
  dir.Write("Makefile", kMakefile);
  dir.Write("heavy.cc", SourceThatCosts(800));
  dir.Write("light.cc", SourceThatCosts(200));
  dir.Write("last.cc", SourceThatCosts(10));
  const Recording build({"make", "-j2", "-C", dir.path()});
  const json files = json::parse(build.Profctl({"top", "--by", "command", "--json"}).out).at("rows");
  EXPECT_EQ(files.at(0).at("name"), "cc1plus heavy.cc");
  EXPECT_EQ(files.at(1).at("name"), "cc1plus light.cc");

  const Outcome dumped = build.Profctl({"dump", "--format", "trace"});
  ASSERT_TRUE(dumped.ok()) << dumped;
  page().Open("chrome://tracing");
  ASSERT_TRUE(WaitUntil([] { return page().Evaluate("!!window.tr?.importer?.Import").get<bool>(); }));
  const json model = page().Evaluate(std::string(kImport) + "(" + json(dumped.out).dump() + ")");
  page().Open("about:blank");
  page().Complaints();  // the viewer's own

  EXPECT_EQ(model.at("warnings"), json::array());
  EXPECT_GT(model.at("wakeups"), 3);
  EXPECT_THAT(model.at("slept").get<std::vector<double>>(), testing::ElementsAre(testing::DoubleNear(200, 20)));
  const double heavy = files.at(0).at("total_us").get<double>() / 1000;
  EXPECT_NEAR(model.at("ran").get<double>(), heavy, 0.1 * heavy);
  EXPECT_THAT(model.at("under").get<std::vector<std::string>>(), testing::Contains("main"));
  const auto start = [&](const char* name) { return model.at("lives").at(name).at(0).get<double>(); };
  const auto end = [&](const char* name) { return model.at("lives").at(name).at(1).get<double>(); };
  EXPECT_LT(end("sleep"), start("cc1plus heavy.cc"));
  EXPECT_LT(start("cc1plus light.cc"), end("cc1plus heavy.cc"));
  EXPECT_LT(end("cc1plus heavy.cc"), start("cc1plus last.cc"));
}

}  // namespace
}  // namespace profd::test
