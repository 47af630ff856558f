#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <csignal>

#include "profd/api/status.h"
#include "tests/support/daemon.h"
#include "tests/support/net.h"
#include "tests/support/raw_client.h"
#include "tests/support/requirements.h"
#include "tests/support/series.h"
#include "tests/support/truth.h"

namespace profd::test {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class ServiceTest : public testing::Test {
 protected:
  void SetUp() override { PROFD_REQUIRE_BPF(); }
};

// Enough samples to judge a workload of under a second.
inline constexpr const char* kFastSampling = "sampling: {frequency: 997}\nlimits: {cpu: off}\n";
inline constexpr const char* kToken = "0123456789abcdef";

inline Status DaemonStatus(const Daemon& daemon) {
  return StatusFromJson(OutputOf(daemon.ProfctlCommand({"status", "--json"}))).value();
}

inline std::string Fetch(const Daemon& daemon, const std::string& target, const std::string& headers = "") {
  return RawClient(daemon.port(), RawRequest("GET " + target, headers)).ReadAll();
}
inline Series Scrape(const Daemon& daemon) { return ParseSeries(BodyOf(Fetch(daemon, "/metrics"))); }

// Runs `split`, or a copy of it, and returns the microseconds that it spent in its three paths.
inline Truth RunSplit(const Daemon& daemon, const std::string& seconds,
                      const std::string& program = Workload("split")) {
  return ParseTruth(daemon.cgroup().Run({program, seconds}).out);
}
inline double TotalOf(const Truth& split) {
  return static_cast<double>(split.at("shallow_leaf") + split.at("callback_leaf") + split.at("deep_leaf"));
}

inline void ExpectSplit(const Folded& cpu, const Truth& split) {
  const double total = TotalOf(split);
  EXPECT_NEAR(cpu.Under("worker"), total, 0.05 * total) << cpu;
  for (const auto& [leaf, time] : split) EXPECT_NEAR(cpu.UnderPath({"worker", leaf}), time, 0.1 * total) << cpu;
}

// Sends SIGHUP, and returns the line in which the daemon says how that went.
inline std::string Reload(Daemon& daemon) {
  const size_t before = daemon.Log().size();
  daemon.process().Signal(SIGHUP);
  const auto logged = [&] { return daemon.Log().substr(before); };
  EXPECT_TRUE(WaitUntil([&] { return logged().find("reload") != std::string::npos; }));
  return logged();
}

}  // namespace profd::test
