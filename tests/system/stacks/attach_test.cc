#include <csignal>
#include <filesystem>
#include <set>

#include "tests/system/stacks/chains.h"

namespace profd::test {
namespace {

constexpr std::string_view kPythonThread = R"(
import ctypes, json, re, threading, zlib
def work():
    ctypes.CDLL(None).prctl(15, b"py-worker")
    print("ready", flush=True)
    while True:
        text = json.dumps([{"n": n, "s": str(n)} for n in range(2000)])
        zlib.compress(re.sub(r"\d+", "x", text).encode())
threading.Thread(target=work).start()
)";

std::chrono::nanoseconds CpuTimeOf(const Child& child) {
  clockid_t clock{};
  timespec time{};
  if (clock_getcpuclockid(child.pid(), &clock) != 0 || clock_gettime(clock, &time) != 0) return {};
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

bool RunsFor(const Child& child, std::chrono::milliseconds cpu) {
  const auto goal = CpuTimeOf(child) + cpu;
  return WaitUntil([&] { return CpuTimeOf(child) >= goal; });
}

// Every process here is older than the daemon.
class Attach : public testing::Test {
 protected:
  void SetUp() override {
    PROFD_REQUIRE_BPF();
    daemon.emplace(DaemonOptions{.yaml = std::string(kFastSampling), .start = false});
  }

  Child StartWaiting(const Command& command) const {
    Child child = daemon->cgroup().Start(command, {.interactive = true});
    EXPECT_TRUE(child.WaitForOutput("ready"));
    return child;
  }
  Folded Of(const Child& child, const Command& options = {}) const {
    return daemon->Dump(Concat({"--pid", std::to_string(child.pid())}, options));
  }

  // Thread names are compared with those that the kernel shows.
  void ExpectCompleteUnderItsThreadNames(const Child& child, const std::string& process) const {
    const Folded profile = Of(child, {"--value", "samples"});
    EXPECT_GE(profile.Share(ReachesEntry), 0.99) << profile.Where(std::not_fn(ReachesEntry));
    std::set<std::string> threads;
    for (const auto& task : std::filesystem::directory_iterator("/proc/" + std::to_string(child.pid()) + "/task")) {
      const std::string line = ReadText(task.path() / "comm");
      threads.insert(line.substr(0, line.size() - 1));
    }
    const Folded by_thread = Of(child, {"--threads", "--value", "samples"});
    const auto rightly_named = [&](const FoldedStack& stack) {
      return stack.process() == process && threads.contains(stack.frames[1].substr(0, stack.frames[1].find(" (")));
    };
    EXPECT_EQ(by_thread.Share(rightly_named), 1) << by_thread.Where(std::not_fn(rightly_named));
  }

  std::optional<Daemon> daemon;
};

TEST_F(Attach, ASleeperWhoseFileWasReadLateGetsItsWholeStack) {
  daemon->Start();
  daemon->cgroup().Run({Workload("split"), "0.1"});
  daemon->Dump();
  const std::string readers = "--parent=" + std::to_string(daemon->process().pid());
  std::optional<Child> sleeper;
  const auto wait_has = [&](const char* text) {
    const Folded waits = Of(*sleeper, {"--type", "blocked", "--since", "1s"});
    return waits.Share([&](const FoldedStack& stack) { return stack.Mentions(text); }) > 0.5;
  };
  // A reader that stops at another file, such as the loader, is replaced. That happens only once.
  int copies = 0;
  ASSERT_TRUE(WaitUntil([&] {
    const std::string program = daemon->dir().Path("sleeper" + std::to_string(++copies));
    std::filesystem::copy(Workload("grower"), program);
    OutputOf({"pkill", "-STOP", readers});
    sleeper.emplace(StartWaiting({program, "1"}));
    return wait_has("files not read in time");
  }));
  OutputOf({"pkill", "-CONT", readers});
  EXPECT_TRUE(WaitUntil([&] { return wait_has("__libc_start_main"); }));
}

TEST_F(Attach, DebiansPythonXzAndRedisAreCompleteUnderTheirThreadsNames) {
  for (const char* program : {"/usr/bin/python3", "/usr/bin/xz", "/usr/bin/redis-server", "/usr/bin/redis-benchmark"}) {
    PROFD_REQUIRE(Exists(program), std::string(program) + " is not installed");
  }
  const std::string socket = daemon->dir().Path("redis.sock");
  const Child python = StartWaiting({"/usr/bin/python3", "-c", std::string(kPythonThread)});
  const Child xz = daemon->cgroup().Start({"sh", "-c", "exec /usr/bin/xz -1 -T2 < /dev/urandom > /dev/null"});
  const Child redis =
      daemon->cgroup().Start({"/usr/bin/redis-server", "--port", "0", "--unixsocket", socket, "--save", ""},
                             {.directory = daemon->dir().path()});
  ASSERT_TRUE(WaitUntil([&] { return Exists(socket); }));
  ASSERT_TRUE(RunsFor(xz, std::chrono::milliseconds(20)));
  daemon->Start();
  const Child load({"/usr/bin/redis-benchmark", "-s", socket, "-l", "-q", "-P", "16", "-t", "set,get,lpush,lpop"});
  const auto python_goal = CpuTimeOf(python) + std::chrono::milliseconds(500);
  ASSERT_TRUE(RunsFor(redis, std::chrono::milliseconds(500)));
  ASSERT_TRUE(WaitUntil([&] { return CpuTimeOf(python) >= python_goal; }));
  for (const Child* child : {&python, &xz, &load}) child->Signal(SIGSTOP);

  ExpectCompleteUnderItsThreadNames(python, "python3");
  ExpectCompleteUnderItsThreadNames(xz, "xz");
  ExpectCompleteUnderItsThreadNames(redis, "redis-server");
  EXPECT_GT(Of(python, {"--thread", "py-worker"}).Under("_PyEval_EvalFrameDefault"), 100'000);
}

TEST_F(Attach, ProgramsThatWereDeletedReplacedOrLeftByTheirMainThreadAreNamed) {
  const std::string deleted_path = daemon->dir().Path("deleted");
  const std::string replaced_path = daemon->dir().Path("replaced");
  std::filesystem::copy(Workload("shapes"), deleted_path);
  std::filesystem::copy(Workload("shapes_fixed"), replaced_path);
  const Child deleted = StartWaiting({deleted_path, "--wait", "plain"});
  const Child replaced = StartWaiting({replaced_path, "--wait", "plain"});
  const Child headless = StartWaiting({Workload("shapes"), "--wait", "no-main"});
  const Child forker = StartWaiting({Workload("shapes_lld"), "--wait", "fork"});
  const Child crowd = StartWaiting({Workload("shapes_gold"), "--wait", "crowd"});
  std::filesystem::remove(deleted_path);
  std::filesystem::remove(replaced_path);
  std::filesystem::copy(Workload("shapes_twin"), replaced_path);
  daemon->Start();

  const Folded sleeping = Of(crowd, {"--type", "blocked"});
  EXPECT_GT(sleeping.Share([](const FoldedStack& stack) { return ReachesEntry(stack) && stack.Has("sleeper"); }), 0.99)
      << sleeping;
  for (const Child* child : {&deleted, &replaced, &headless, &forker}) child->Send("\n");
  for (const Child* child : {&deleted, &replaced, &headless, &forker})
    ASSERT_TRUE(WaitUntil([&] { return !child->Running(); }));
  const Folded profile = daemon->Dump();
  EXPECT_TRUE(AlwaysThrough(profile.OfProcess("deleted"), {"main", "outer", "inner", "spin"}));
  EXPECT_TRUE(AlwaysThrough(profile.OfProcess("replaced"), {"main", "outer", "inner", "spin"}));
  EXPECT_TRUE(AlwaysThrough(profile.OfProcess("shapes"), {"survivor", "outer", "inner", "spin"}));
  EXPECT_TRUE(AlwaysThrough(profile.OfProcess("shapes_lld"), {"main", "forker", "outer", "inner", "spin"}));
}

}  // namespace
}  // namespace profd::test
