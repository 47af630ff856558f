#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "tests/support/cgroup.h"
#include "tests/support/recording.h"

namespace profd::test {

// A cgroup with a quota of a tenth of a CPU, in whichever hierarchy has the cpu controller, and a cgroup inside it.
class CpuQuota {
 public:
  static bool Available() {
    const std::string controllers = UnderV1() ? "cpu\n" : ReadText(CgroupMount() + "/cgroup.subtree_control");
    return controllers.find("cpu ") != std::string::npos || controllers.ends_with("cpu\n");
  }

  CpuQuota() {
    std::filesystem::create_directories(directory_ + "/inner");
    WriteText(directory_ + (UnderV1() ? "/cpu.cfs_quota_us" : "/cpu.max"), "10000");
    // So that on a busy machine the quota is still what holds it back.
    WriteText(directory_ + (UnderV1() ? "/cpu.shares" : "/cpu.weight"), UnderV1() ? "100000" : "10000");
    if (!UnderV1()) WriteText(directory_ + "/cgroup.subtree_control", "+cpu");
  }
  CpuQuota(const CpuQuota&) = delete;
  CpuQuota& operator=(const CpuQuota&) = delete;
  ~CpuQuota() {
    for (const char* part : {"/inner", ""})
      EXPECT_TRUE(WaitUntil([&] { return rmdir((directory_ + part).c_str()) == 0; }));
  }

  const std::string& path() const { return path_; }
  // Holds `rivals` to the quota for two seconds, in all of which its threads want a CPU.
  Command Throttling() const {
    const std::string lift = UnderV1() ? "echo -1 > $2/cpu.cfs_quota_us" : "echo max > $2/cpu.max";
    const std::string script =
        "$1 600 & until grep -q right /proc/$!/task/*/comm; do sleep 0.01; done; "
        "echo $! > $2/inner/cgroup.procs; sleep 2; " +
        lift + "; kill $!";
    return {"sh", "-c", script, "sh", Workload("rivals"), directory_};
  }
  Command Within(const Command& command) const {
    return Concat({"sh", "-c", "echo $$ > $0/inner/cgroup.procs; exec \"$@\"", directory_}, command);
  }
  // By the kernel's count of periods. Its sum of time can include a CPU on which no thread was waiting.
  int64_t ThrottledMicroseconds() const {
    return ParseTruth(ReadText(directory_ + "/cpu.stat")).at("nr_throttled") * 90'000;
  }

 private:
  static bool UnderV1() { return Exists("/sys/fs/cgroup/cpu/cpu.cfs_quota_us"); }

  std::string path_ = "/profd-test-quota-" + std::to_string(getpid());
  std::string directory_ = (UnderV1() ? "/sys/fs/cgroup/cpu" : CgroupMount()) + path_;
};

// Two threads share one CPU, so one is stopped as it runs and the other as it queues.
inline void ExpectAQuotaToBeNamedAndToHaveTheKernelsThrottledTime() {
  const CpuQuota quota;
  const Recording recording(quota.Throttling(), {"-F", "49"});
  const Command runnable = {"--type", "runnable", "--thread", "left", "--thread", "right"};
  // Before the quota they only take turns, for as long as an emulator needs to start them.
  const auto time_of = [&](const std::string& key, const std::string& name) {
    const Outcome top = recording.Profctl(Concat({"top", "--by", key, "--json"}, runnable));
    EXPECT_THAT(top.err, testing::HasSubstr("cgroup " + quota.path() + " throttled"));
    const nlohmann::json rows = nlohmann::json::parse(top.out).at("rows");
    const auto row =
        std::find_if(rows.begin(), rows.end(), [&](const nlohmann::json& each) { return each.at("name") == name; });
    return row == rows.end() ? 0 : row->at("total_us").get<double>();
  };
  const double throttled = time_of("reason", "throttled");
  const auto truth = static_cast<double>(2 * quota.ThrottledMicroseconds());
  EXPECT_NEAR(throttled, truth, 0.15 * truth);
  EXPECT_EQ(time_of("quota", quota.path()), throttled);
  EXPECT_NEAR(recording.Dump(Concat({"--quota", quota.path()}, runnable)).Total(), throttled, 1000);
}

}  // namespace profd::test
