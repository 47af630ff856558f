#include <gmock/gmock.h>

#include "tests/system/kernel/probed_fixtures.h"

#include <linux/perf_event.h>
#include <sys/syscall.h>

#include "profd/base/unique_fd.h"

namespace profd::test {
namespace {

using testing::HasSubstr;

// As a tracing agent would, for one process.
UniqueFd ProbeReturns(pid_t pid, const std::string& file, const std::string& function) {
  const std::string address = OutputOf({"sh", "-c", R"({ nm "$0"; nm -D "$0"; } | grep -w "T $1")", file, function});
  perf_event_attr probe{.type = static_cast<uint32_t>(std::stoi(ReadText("/sys/bus/event_source/devices/uprobe/type"))),
                        .size = sizeof(probe),
                        .config = 1};  // a return probe
  probe.uprobe_path = reinterpret_cast<uintptr_t>(file.c_str());
  probe.probe_offset = std::stoull(address, nullptr, 16);
  UniqueFd event(static_cast<int>(syscall(SYS_perf_event_open, &probe, pid, -1, -1, PERF_FLAG_FD_CLOEXEC)));
  EXPECT_TRUE(event) << function;
  return event;
}

TEST_F(Heap, AnotherToolsReturnProbeHidesNoBlock) {
  UniqueFd other;
  const auto probe = [&](pid_t pid) { other = ProbeReturns(pid, FirstMatch("/usr/lib/*-gnu/libc.so.6"), "malloc"); };
  ExpectTheLeaksAlone(AttachTo({Workload("leaky"), "100", "wait"}, {"record", "--heap", "-o", file_}, probe), file_);
}

TEST_F(Heap, ALeakBehindATemporaryBufferIsAsHeaptrackFindsItLaunchedAndAttached) {
  const Command leaky = {Workload("leaky"), "3000"};
  PROFD_REQUIRE(RunCommand(Concat({"heaptrack", "-o", dir_.Path("peer")}, leaky)).ok(), "heaptrack is not installed");
  OutputOf({"sh", "-c", "heaptrack_print --flamegraph-cost-type leaked -F stacks -f peer.*"},
           {.directory = dir_.Path("")});
  const Folded peer = ParseFolded(OutputOf({"sed", "s/; / /", dir_.Path("stacks")}));
  const auto peers_leak =
      static_cast<double>(peer.Sum([](const auto& stack) { return stack.Mentions("leak_session"); }));
  const auto expect_agreement = [&] {
    const Folded live = FoldedOf(file_);
    EXPECT_NEAR(live.Under("leak_session"), peers_leak, peers_leak * 0.1) << live << peer;
    EXPECT_NEAR(live.Total(), peer.Total(), peer.Total() * 0.1) << live << peer;
  };

  const Outcome launched = Record(leaky);
  ExpectTheLeaksAlone(launched, file_);
  expect_agreement();
  EXPECT_THAT(launched.err, HasSubstr("started other processes, which are not recorded"));
  const Outcome top = FollowAdvice(launched);
  EXPECT_THAT(top.out, testing::ContainsRegex("FUNCTION\n[^\n]*MiB[^\n]*leak_session\n")) << top;
  EXPECT_THAT(top.err, HasSubstr("live allocations, not resident pages"));

  const std::string first = dir_.Path("first.pprof");
  OutputOf({"mv", file_, first});
  ExpectTheLeaksAlone(AttachTo(Concat(leaky, {"wait"}), {"record", "--heap", "-o", file_}), file_);
  expect_agreement();
  EXPECT_THAT(OutputOf({ProfctlPath(), "diff", "--baseline", first, "--input", file_}), HasSubstr("MiB of memory"));
}

TEST_F(Heap, AFreeThatIsInlinedMakesNoLeak) {
  const Outcome recorded = Record({Workload("own_allocator"), "inlined"});
  EXPECT_THAT(recorded.err, HasSubstr("frees blocks without a call of free"));
  EXPECT_FALSE(Exists(file_));
}

TEST_F(Heap, WhatCannotBeRecordedIsRefused) {
  EXPECT_THAT(RunCommand({ProfctlPath(), "record", "--heap"}).err, HasSubstr("give -p or a command"));
  EXPECT_THAT(Record({"true"}, {"--type", "cpu"}).err, HasSubstr("leave out -e, -F and --type"));
  EXPECT_EQ(Record({dir_.Path("absent")}).status, 127);
}

using SlowCalls = Probed;

TEST_F(SlowCalls, OfTwoThousandCallsOnlyTheFiveSlowOnesAreRecorded) {
  const Outcome recorded = RunCommand({ProfctlPath(), "func", "handle_request", "--slower-than", "50ms", "-o", file_,
                                       "--", Workload("requests"), "2000", "50"});
  ExpectTheSlowCallsAlone(recorded, file_);
  EXPECT_THAT(recorded.err, HasSubstr(" of 2,000 calls"));
  EXPECT_THAT(FollowAdvice(recorded).out, testing::AllOf(HasSubstr("of wall time"), HasSubstr("ask_backend")));
}

TEST_F(SlowCalls, ARunningProcessIsRecordedWholeWithNoLimitOnOverhead) {
  const Outcome recorded =
      AttachTo({Workload("requests"), "2000", "50", "wait"},
               {"func", "handle_request", "--slower-than", "50ms", "--max-overhead", "0", "-o", file_});
  ExpectTheSlowCallsAlone(recorded, file_);
  EXPECT_THAT(recorded.err, testing::Not(HasSubstr("backed off")));
}

TEST_F(SlowCalls, AnotherToolsReturnProbeCostsNoStacks) {
  UniqueFd other;
  const Outcome recorded = AttachTo(
      {Workload("requests"), "10", "30", "wait"}, {"func", "rehash_table", "--slower-than", "10ms", "-o", file_},
      [&](pid_t pid) { other = ProbeReturns(pid, Workload("requests"), "rehash_table"); });
  const Folded cpu = FoldedOf(file_);
  EXPECT_GT(cpu.UnderPath({"handle_request", "rehash_table"}), 0.9 * ParseTruth(recorded.out).at("rehash_table"))
      << cpu;
}

TEST_F(SlowCalls, ACallThatJumpsToAnotherProbedFunctionIsOneCall) {
  const Outcome recorded = RunCommand(
      {ProfctlPath(), "func", "stage_*", "--slower-than", "30ms", "-o", file_, "--", Workload("requests"), "10", "30"});
  EXPECT_THAT(recorded.err, HasSubstr(": 1 of 1 calls"));
  const Folded wall = FoldedOf(file_, {"--type", "wall"});
  for (const char* stage : {"stage_one", "stage_two"}) EXPECT_GE(wall.Under(stage), 19'000) << wall;

  const Outcome stalls = RunCommand({ProfctlPath(), "stalls", "--input", file_, "--reason", "sleep", "--sort", "time"});
  EXPECT_THAT(stalls.out, testing::ContainsRegex("\n\n[^\n]* in stage_one\n[^\n]* in stage_two\n$")) << stalls;
}

TEST_F(SlowCalls, CallsThatAreNotAThreadsAreRefused) {
  const Command func = {ProfctlPath(), "func", "--slower-than", "1ms", "-o", file_};
  EXPECT_THAT(RunCommand(Concat(func, {"schedule", "--kernel"})).err, HasSubstr("for functions in a process"));
  PROFD_REQUIRE(Exists(Workload("goroutines")), "Go is not installed");
  EXPECT_THAT(RunCommand(Concat(func, {"main.main", "--", Workload("goroutines")})).err,
              HasSubstr("move between threads"));
  EXPECT_FALSE(Exists(file_));
}

}  // namespace
}  // namespace profd::test
