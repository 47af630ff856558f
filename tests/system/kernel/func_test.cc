#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <csignal>
#include <fstream>

#include "profd/base/text.h"
#include "tests/support/requirements.h"
#include "tests/support/truth.h"
#include "tests/system/kernel/func_report.h"

namespace profd::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;

class Func : public testing::Test {
 protected:
  void SetUp() override {
    PROFD_REQUIRE_BPF();
    PROFD_REQUIRE(Exists("/sys/bus/event_source/devices/uprobe"), "this kernel has no uprobes");
  }

  Outcome Probe(const std::string& name, const Command& command) const {
    return RunCommand(report_.CommandFor(name, Concat({"--"}, command)));
  }

  FuncReport report_;
};

double MeanNs(const Outcome& tiny, const std::string& function) {
  const Truth truth = ParseTruth(tiny.out);
  return 1000.0 * static_cast<double>(truth.at(function)) / static_cast<double>(truth.at(function + "_calls"));
}

TEST_F(Func, AFunctionFarShorterThanItsProbeIsCountedAndTimed) {
  const Outcome before = RunCommand({Workload("tiny")});
  const Outcome probed = Probe("tiny_function", {Workload("tiny")});
  const Outcome after = RunCommand({Workload("tiny")});
  ASSERT_TRUE(probed.ok()) << probed;
  const json report = report_.Read();
  EXPECT_EQ(report["calls"], ParseTruth(probed.out).at("tiny_function_calls"));

  // A shared machine changes speed by a fifth from second to second, so the truth is a range.
  const auto [least, most] = std::minmax({MeanNs(before, "tiny_function"), MeanNs(after, "tiny_function")});
  const double truth = std::clamp(report["mean_ns"].get<double>(), least, most);
  EXPECT_NEAR(report["mean_ns"], truth, truth * 0.3) << report;
  EXPECT_NEAR(report["mean_ns"], truth, report["error_ns"]) << report;
  EXPECT_TRUE(report["p90_ns"].is_null() || report["p90_ns"] < 5 * truth) << report;
}

TEST_F(Func, ASlowFunctionIsTimedWithoutItsProbes) {
  const Outcome probed = Probe("slow_function", {Workload("tiny")});
  ASSERT_TRUE(probed.ok()) << probed;
  const json report = report_.Read();
  EXPECT_EQ(report["calls"], ParseTruth(probed.out).at("slow_function_calls"));

  // Only the same run has the machine at the same speed, and its own figure includes the probes.
  const double with_probes = MeanNs(probed, "slow_function");
  const double probes = report["overhead_ns"].get<double>() / report["calls"].get<double>();
  ASSERT_LT(probes, with_probes / 4) << report;
  EXPECT_NEAR(report["mean_ns"], with_probes - probes, (with_probes - probes) * 0.1) << report;
}

TEST_F(Func, CallsThatReturnInAwkwardWaysAreCountedAndTheProgramSurvives) {
  const Outcome outcome = Probe("shapes::[RTM]*", {Workload("calls")});
  ASSERT_TRUE(outcome.ok()) << outcome;
  const Truth truth = ParseTruth(outcome.out);
  EXPECT_EQ(truth.at("caught"), 100);

  const json recurse = report_.Function("shapes::Recurse");
  EXPECT_EQ(recurse["calls"], 600);
  EXPECT_EQ(recurse["timed_calls"], 600);
  EXPECT_EQ(recurse["callers"], json::parse(R"([{"name": "shapes::Recurse", "calls": 400},
                                                {"name": "shapes::FirstCaller", "calls": 200}])"));
  for (const std::string name : {"shapes::MayThrow", "shapes::MayJump"}) {
    EXPECT_EQ(report_.Function(name)["calls"], 200) << name;
    EXPECT_EQ(report_.Function(name)["timed_calls"], 100) << name;
  }
  EXPECT_EQ(report_.Function("shapes::TailCall")["calls"], 200);
  EXPECT_GT(report_.Function("shapes::TailCall")["timed_calls"], 100);
  // Each of them spins for 1 ms of CPU time.
  for (const std::string name : {"shapes::Recurse", "shapes::MayThrow", "shapes::MayJump", "shapes::TailCall"}) {
    EXPECT_NEAR(report_.Function(name)["p50_ns"], 1000000, 150000) << name;
  }
}

TEST_F(Func, ACallThatSleepsAndMovesToAnotherCpuIsTimed) {
  ASSERT_TRUE(Probe("shapes::SleepAndMove", {Workload("calls")}).ok());
  const json report = report_.Read();
  EXPECT_EQ(report["timed_calls"], 200);
  EXPECT_GT(report["mean_ns"], 1000000);
  int64_t in_histogram = 0;
  for (const json& bucket : report["histogram"]) in_histogram += bucket["calls"].get<int64_t>();
  EXPECT_EQ(in_histogram, 200);
}

TEST_F(Func, AGoProgramSurvivesWhileItsStacksMove) {
  PROFD_REQUIRE(Exists(Workload("goroutines")), "Go is not installed");
  const Outcome outcome = Probe("main.descend", {Workload("goroutines")});
  ASSERT_TRUE(outcome.ok()) << outcome;
  const Truth truth = ParseTruth(outcome.out);
  const json report = report_.Read();
  EXPECT_EQ(report["calls"], truth.at("calls"));
  EXPECT_EQ(report["timed_calls"], truth.at("calls"));
  EXPECT_GT(report["mean_ns"], 20000000);  // its sleep
  EXPECT_LT(report["mean_ns"], truth.at("elapsed") * 1000);
}

TEST_F(Func, AFunctionThatCannotBeProbedIsExplained) {
  const std::map<std::string, std::string> explanations{
      {"tiny_functon", "near matches: tiny_function"}, {"spin", "has been inlined"}, {"*", "narrow the pattern"}};
  for (const auto& [name, explanation] : explanations) {
    const Outcome outcome = Probe(name, {Workload("tiny")});
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr(explanation));
    EXPECT_EQ(outcome.out, "") << "the command ran";
  }
}

TEST_F(Func, ACommandKeepsItsOutputAndItsStatus) {
  const Outcome outcome = Probe("write", {"sh", "-c", "echo one; echo two; exit 7"});
  EXPECT_EQ(outcome.status, 7) << outcome;
  EXPECT_EQ(outcome.out, "one\ntwo\n");
  EXPECT_EQ(report_.Read()["calls"], 2);
}

TEST_F(Func, AMainThreadThatExitsFirstDoesNotPassForTheLastCall) {
  const Outcome outcome = Probe("shapes::Recurse", {Workload("calls"), "orphan"});
  ASSERT_TRUE(outcome.ok()) << outcome;
  EXPECT_THAT(report_.Read()["notes"].dump(), HasSubstr("the main thread exited"));
}

// A running program that calls one short function without a pause.
class HotFunc : public Func {
 protected:
  void SetUp() override {
    Func::SetUp();
    ASSERT_TRUE(service_.WaitForOutput("calls"));
  }

  Command ProbeCommand(const Command& options) const {
    return report_.CommandFor("Hot", Concat({"-p", std::to_string(service_.pid())}, options));
  }

  bool HasBreakpoint() const {
    std::ifstream memory("/proc/" + std::to_string(service_.pid()) + "/mem");
    memory.seekg(ParseTruth(service_.Out()).at("address"));
    const int opcode = memory.get();
    EXPECT_TRUE(memory.good());
    return opcode == 0xcc;
  }

  bool MakesProgress() const {
    const size_t before = service_.Out().size();
    return WaitUntil([&] { return service_.Out().size() > before; });
  }

  Child service_{{Workload("calls"), "hot"}};
};

TEST_F(HotFunc, ProbesBackOffAtTheOverheadLimit) {
  const Outcome outcome = RunCommand(ProbeCommand({"-d", "2s"}));
  ASSERT_TRUE(outcome.ok()) << outcome;
  const json report = report_.Read();
  EXPECT_EQ(report["backed_off"], true);
  EXPECT_GT(report["calls"], 0);
  EXPECT_LT(report["overhead_ns"].get<double>() / report["elapsed_ns"].get<double>(), 0.15) << report;
  EXPECT_FALSE(HasBreakpoint());
  EXPECT_TRUE(MakesProgress());
}

TEST_F(HotFunc, ProbesComeOffHoweverTheProbingEnds) {
  for (const auto& [signal, to_prober] : {std::pair{SIGINT, false}, {SIGKILL, false}, {SIGKILL, true}}) {
    Child profctl(ProbeCommand({"--max-overhead", "0"}));
    ASSERT_TRUE(profctl.WaitForOutput("Probing")) << profctl.Err();
    ASSERT_TRUE(HasBreakpoint());
    kill(to_prober ? std::stoi(ReadText(fmt::format("/proc/{0}/task/{0}/children", profctl.pid()))) : profctl.pid(),
         signal);
    EXPECT_EQ(profctl.Wait().ok(), signal == SIGINT);
    EXPECT_TRUE(WaitUntil([&] { return !HasBreakpoint(); }));
    EXPECT_TRUE(MakesProgress());
  }
}

}  // namespace
}  // namespace profd::test
