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

// The Performance panel of Chromium's developer tools, with the tracks that it builds. Times become milliseconds.
constexpr const char* kImport = R"((async (text) => {
  const model = (await import("./models/trace/trace.js")).TraceModel.Model.createWithAllHandlers();
  await model.parse(JSON.parse(text).traceEvents);
  const parsed = model.parsedTrace().data ?? model.parsedTrace();
  const slices = (name) => [...parsed.Renderer.processes]
      .filter(([pid]) => parsed.Meta.processNames.get(pid)?.args.name == name)
      .flatMap(([, process]) => [...process.threads.values()].flatMap((thread) => thread.entries));
  const lengths = (process, name) => slices(process).filter((slice) => slice.name == name).map((slice) => slice.dur / 1000);
  const callers = (node) => (node ? [node.entry.name, ...callers(node.parent)] : []);
  return {
    lives: Object.fromEntries(slices("All processes").map((life) => [life.name, [life.ts, life.ts + life.dur]])),
    slept: lengths("sleep", "blocked: sleep"),
    ran: lengths("cc1plus heavy.cc", "running").reduce((sum, length) => sum + length, 0),
    woken: lengths("make", "woken").length,
    under: callers(parsed.Renderer.entryToNode.get(slices("cc1plus heavy.cc").find((slice) => slice.name == "c_parse_file"))),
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
  page().Open("devtools://devtools/bundled/trace_app.html");
  const json model = page().Evaluate(std::string(kImport) + "(" + json(dumped.out).dump() + ")");
  page().Open("about:blank");
  page().Complaints();  // the viewer's own

  EXPECT_GE(model.at("woken"), 3);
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
