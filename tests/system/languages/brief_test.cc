#include <csignal>

#include "tests/support/files.h"
#include "tests/support/recording.h"
#include "tests/system/languages/paths.h"

namespace profd::test {
namespace {

// Each works for 50 ms of CPU time in one function, and ends.
struct BriefScript {
  Command command;
  std::string_view function;
};

std::vector<BriefScript> BriefScripts() {
  return {
      {{"/usr/bin/python3", "-c", R"(import time
def work(until):
    while time.thread_time() < until: sum(range(999))
work(time.thread_time() + 0.05))"},
       "<string>:work_[j]"},
      {{FirstMatch("/usr/bin/ruby3.?"), "-e", R"(def clock = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)
def work(deadline) = (999.times {} while clock < deadline)
work(clock + 0.05))"},
       "Object#work_[j]"},
      {{FirstMatch("/usr/bin/php8.?"), "-r", R"(function clock() {
  $used = getrusage();
  return ($used['ru_utime.tv_sec'] + $used['ru_stime.tv_sec']) * 1e6 + $used['ru_utime.tv_usec'] + $used['ru_stime.tv_usec'];
}
function work($until) { while (clock() < $until) for ($i = 0; $i < 9999; $i++); }
work(clock() + 50000);)"},
       "work_[j]"},
  };
}

class BriefProcesses : public Scripted {
  // For a ring that holds every stack while the daemon is stopped.
  std::string Yaml() const override {
    return std::string(kFastSampling) + "  max_stack_size: 64KiB\nlimits: {memory: 512MiB}";
  }
};

TEST_F(BriefProcesses, HaveNamesFromTheirStartOnceTheirExecutableHasBeenSeen) {
  std::vector<BriefScript> scripts = BriefScripts();
  // Its file takes longer to read than it lives, so the first one has no names.
  scripts.push_back({{"/usr/bin/node", "-e", R"(const clock = () => process.cpuUsage().user + process.cpuUsage().system;
function work(until) { while (clock() < until) for (let i = 0; i < 99999; i++); }
work(clock() + 50000);)"},
                     "[eval]:work_[j]"});
  for (const BriefScript& script : scripts) {
    ASSERT_TRUE(daemon->cgroup().Run(script.command).ok());
    Dump();
    // It can do nothing for these, and BPF must know them by itself.
    daemon->process().Signal(SIGSTOP);
    for (int run = 0; run < 2; ++run) EXPECT_TRUE(cgroup->Run(script.command).ok());
    daemon->process().Signal(SIGCONT);
    const Folded profile = Dump();
    EXPECT_GT(profile.Under(script.function), 85'000) << profile;
  }
}

// The daemon reads the runtime's file while the runtime starts, and another process can delay it.
TEST_F(BriefProcesses, HaveNamesUnderRecordThoughTheyAreTheFirst) {
  for (const BriefScript& script : BriefScripts()) {
    int64_t named = 0;
    for (int attempt = 0; attempt < 3 && named < 45'000; ++attempt) {
      named = Recording(script.command).Dump().Under(script.function);
    }
    EXPECT_GE(named, 45'000) << script.function;
  }
}

}  // namespace
}  // namespace profd::test
