#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <csignal>
#include <fstream>

#include "profd/base/text.h"
#include "tests/support/recording.h"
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

  // The workload prints its calls and their total time.
  json ExpectItsOwnMean(const std::string& name, const Command& command, const std::string& glob_end = "") const {
    const Outcome outcome = Probe(name + glob_end, command);
    EXPECT_TRUE(outcome.ok()) << outcome;
    const Truth truth = ParseTruth(outcome.out);
    json report = report_.Function(name);
    EXPECT_EQ(report["calls"], truth.at("calls")) << report;
    EXPECT_EQ(report["timed_calls"], truth.at("calls")) << report;
    // Its clock runs on while it waits for a CPU.
    const double mean = report["mean_ns"].get<double>() + report["runnable_mean_ns"].get<double>();
    const double true_mean = 1000.0 * static_cast<double>(truth.at("total")) / static_cast<double>(truth.at("calls"));
    EXPECT_NEAR(mean, true_mean, true_mean * 0.1) << report;
    return report;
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

TEST_F(Func, ACallThatEndsOnAnotherThreadIsTimed) {
  EXPECT_THAT(ExpectItsOwnMean("handle", {Workload("fibers"), "hop"})["notes"].dump(),
              HasSubstr("100 calls ended on another thread"));
}

TEST_F(Func, FibersThatTakeTurnsOnOneThreadAreTimedApart) { ExpectItsOwnMean("handle", {Workload("fibers"), "turns"}); }

TEST_F(Func, ASleepingFiberIsNotCreditedWithTheProbesOfOthers) {
  ExpectItsOwnMean("handle", {Workload("fibers"), "busy"}, "*");
}

TEST_F(Func, CallsThatShareAStackAddressGetNoMean) {
  ASSERT_TRUE(Probe("handle", {Workload("fibers"), "copy"}).ok());
  const json report = report_.Read();
  EXPECT_EQ(report["calls"], 100);
  EXPECT_TRUE(report["mean_ns"].is_null()) << report;
  EXPECT_THAT(report["notes"].dump(), HasSubstr("coroutines that copy their stacks"));
}

TEST_F(Func, AnIfuncIsTimedInTheCodeThatItChose) {
  for (const std::string name : {"memcmp", "strlen", "strchr", "sum_all"}) {
    const Outcome outcome = Probe(name, {Workload("ifuncs")});
    ASSERT_TRUE(outcome.ok()) << outcome;
    const json report = report_.Read();
    EXPECT_EQ(report["callers"][0], json::parse(R"({"name": "main", "calls": 2000})")) << report;
    EXPECT_GE(report["timed_calls"], 2000) << report;
  }
  EXPECT_THAT(Probe("gettimeofday", {Workload("ifuncs")}).err, HasSubstr("vDSO"));
}

TEST_F(Func, AssemblyWithNoSizesOrTypesIsTimedAndItsLabelsAndDataAreLeftAlone) {
  // The workload checks its data.
  const Outcome outcome = Probe("mix_*", {Workload("bare_assembly")});
  ASSERT_TRUE(outcome.ok()) << outcome;
  EXPECT_EQ(report_.Function("mix_typed")["timed_calls"], 300);
  EXPECT_THAT(report_.Read().dump(), testing::Not(HasSubstr(".rows")));
  EXPECT_THAT(report_.Read()["notes"].dump(),
              testing::ContainsRegex("mix_table in bare_assembly .* give its exact name"));
  for (const std::string name : {"mix_plain", "mix_local"}) {
    ASSERT_TRUE(Probe(name, {Workload("bare_assembly")}).ok()) << name;
    EXPECT_EQ(report_.Read()["calls"], 300) << name;
    EXPECT_EQ(report_.Read()["timed_calls"], 300) << name;
  }
  EXPECT_THAT(Probe("mix_typed.rows", {Workload("bare_assembly")}).err,
              HasSubstr("a label inside the function mix_typed"));
}

TEST_F(Func, ACommandIsFollowedThroughItsWrappers) {
  const json report = ExpectItsOwnMean(
      "tick", {"env", "A=1", "taskset", "-c", "0-1023", "setpriv", "--no-new-privs", Workload("ticks")});
  EXPECT_EQ(report["callers"][0]["name"], "run");
}

TEST_F(Func, EveryProcessThatAScriptOrAProgramStartsIsCounted) {
  // The shell has the C library's function too, and leaves the last program running.
  for (const std::string name : {"tick", "sched_getscheduler"}) {
    const Outcome outcome =
        Probe(name, {"sh", "-c", R"("$0"; "$0" fork | cat; (sleep 0.1; "$0" spawn) & exit 3)", Workload("ticks")});
    EXPECT_EQ(outcome.status, 3) << outcome;
    EXPECT_EQ(report_.Read()["calls"], 5 * 200) << name;
    EXPECT_EQ(report_.Read()["timed_calls"], 5 * 200) << name;
  }
}

TEST_F(Func, AFollowedCommandGetsItsSignalsAndAMissingFunctionIsExplainedAtItsEnd) {
  const Outcome outcome =
      Probe("tikc", {"sh", "-c", R"(trap 'echo caught' USR1; kill -USR1 $$; "$0"; :)", "/bin/true"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(outcome.out, "caught\n");
  EXPECT_THAT(outcome.err, HasSubstr("no function matches 'tikc'"));
}

TEST_F(Func, ACommandThatIsAlreadyTracedIsReferredToItsProcessId) {
  const Outcome outcome = Probe("tick", {ProfctlPath(), "func", "tick", "--", Workload("ticks")});
  EXPECT_THAT(outcome.err, HasSubstr("use -p instead"));
}

TEST_F(Func, TheAdviceForAFunctionThatCannotBeProbedWorks) {
  const Command tiny{Workload("tiny"), "100"};
  for (const auto& [name, lead] :
       {std::pair{"slow_functon", "near matches: "}, {"spin", "that it is part of: "}, {"*", "such as "}}) {
    const std::string message = Probe(name, tiny).err;
    ASSERT_THAT(message, HasSubstr(lead));
    const std::string rest = message.substr(message.find(lead) + std::string(lead).size());
    const Outcome advised = Probe(rest.substr(0, rest.find_first_of(",;\n")), tiny);
    EXPECT_TRUE(advised.ok()) << message << advised;
  }
}

TEST_F(Func, AProcessWithoutItsMainThreadIsReferredToRecord) {
  Child orphan({Workload("calls"), "orphan", "forever"});
  const std::string pid = std::to_string(orphan.pid());
  ASSERT_TRUE(WaitUntil([&] { return ReadText("/proc/" + pid + "/stat").find(") Z") != std::string::npos; }));
  EXPECT_THAT(RunCommand(report_.CommandFor("shapes::Spin", {"-p", pid})).err,
              HasSubstr("'profctl record' samples it"));
  EXPECT_THAT(Recording({}, {"-p", pid, "-d", "300ms"}).Profctl({"dump", "--format", "folded"}).out,
              HasSubstr("shapes::Spin"));
}

TEST_F(Func, ACommandThatIsMissingGivesAShellsStatus) {
  const Outcome outcome = Probe("tick", {Workload("ticks") + "-absent"});
  EXPECT_EQ(outcome.status, 127);
  EXPECT_THAT(outcome.err, HasSubstr("cannot run"));
}

TEST_F(Func, WithoutRootItAsksForSudo) {
  const Outcome outcome =
      RunCommand({"setpriv", "--bounding-set=-all", ProfctlPath(), "func", "tick", "--", Workload("ticks")});
  EXPECT_THAT(outcome.err, HasSubstr("run this with sudo"));
  EXPECT_EQ(outcome.out, "") << "the command ran";
}

TEST_F(Func, AShortFunctionThatCannotBeSampledSaysWhy) {
  ASSERT_TRUE(Probe("Hot", {Workload("calls"), "crowd"}).ok());
  EXPECT_THAT(report_.Read()["notes"].dump(),
              HasSubstr("samples could not be used to time it: the process has over 400"));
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

  EXPECT_THAT(report["notes"].dump(), HasSubstr("--max-overhead raises the limit"));
  ASSERT_TRUE(RunCommand(ProbeCommand({"-d", "300ms", "--max-overhead", "200"})).ok());
  EXPECT_EQ(report_.Read()["backed_off"], false);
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
