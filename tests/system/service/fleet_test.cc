#include <re2/re2.h>
#include <sys/stat.h>

#include <boost/algorithm/string/replace.hpp>
#include <nlohmann/json.hpp>
#include <set>

#include "tests/support/pyroscope_receiver.h"
#include "tests/system/memory/grower_checks.h"
#include "tests/system/service/service.h"

namespace profd::test {
namespace {

using Fleet = ServiceTest;

// The cumulative value of a function in the output of Pprof.
double Cumulative(const std::string& top, const std::string& function) {
  for (const std::string_view line : Split(top, '\n')) {
    const std::vector<std::string_view> columns = Split(line, ' ');
    if (columns.size() == 6 && columns[5] == function) return std::stod(std::string(columns[3]));
  }
  return 0;
}

Child Pprof(const Daemon& daemon, const std::string& query, const std::string& unit) {
  return Child({"go", "tool", "pprof", "-top", "-unit=" + unit, "-nodefraction=0",
                daemon.Url(fmt::format("/debug/pprof/{}&token={}", query, kToken))},
               {.env = {"PPROF_TMPDIR=" + daemon.dir().path(), "HOME=" + daemon.dir().path()}});
}

// As Grafana would send them, for each choice of "Group by".
std::set<std::string> DashboardQueries() {
  const auto dashboard = nlohmann::json::parse(ReadText(SourcePath("config/grafana-dashboard.json")));
  const std::string groups = dashboard.at("templating").at("list").back().at("query");
  std::string machines = dashboard.at("templating").at("list").at(1).at("query");
  RE2::Replace(&machines, R"(label_values\((.+), (\w+)\))", R"(count by (\2) (\1{\2!=""}))");
  std::set<std::string> queries = {machines};
  for (const auto& panel : dashboard.at("panels")) {
    for (const auto& target : panel.value("targets", nlohmann::json::array())) {
      for (const std::string_view group : Split(groups, ',')) {
        std::string query = target.at("expr");
        for (const char* variable : {"${by}", "$by"}) boost::replace_all(query, variable, group);
        boost::replace_all(query, "$instance", ".*");
        boost::replace_all(query, "$__rate_interval", "1m");
        queries.insert(query);
      }
    }
  }
  return queries;
}

TEST_F(Fleet, PrometheusScrapesTheDaemonAndAnswersEachQueryOfTheDashboard) {
  const PyroscopeReceiver receiver("");
  const Daemon daemon({.yaml = fmt::format("push: {{url: '{}'}}", receiver.Url()), .http = true});
  const std::string config = daemon.dir().Write(
      "prometheus.yml", fmt::format("scrape_configs: [{{job_name: profd, scrape_interval: 200ms, static_configs: "
                                    "[{{targets: ['127.0.0.1:{}']}}]}}]",
                                    daemon.port()));
  const std::string address = fmt::format("127.0.0.1:{}", FreePort());
  const Child prometheus({"prometheus", "--config.file=" + config, "--web.listen-address=" + address,
                          "--storage.tsdb.path=" + daemon.dir().Path("tsdb")});

  const Cgroup unit(daemon.cgroup(), "shop.service");
  const double seconds = TotalOf(ParseTruth(unit.Run({Workload("split"), "0.5"}).out)) / 1e6;
  const auto query = [&](const std::string& expression) {
    const std::string answer = RunCommand({"promtool", "query", "instant", "http://" + address, expression}).out;
    return answer.starts_with("{} => ") ? std::stod(answer.substr(6)) : 0;
  };
  const std::string by_process = R"(sum(profd_process_cpu_seconds_total{process="split"}))";
  ASSERT_TRUE(WaitUntil([&] { return query(by_process) >= 0.99 * seconds; })) << prometheus.Err();
  EXPECT_NEAR(query(by_process), seconds, 0.05 * seconds);
  EXPECT_NEAR(query(R"(sum(profd_unit_cpu_seconds_total{unit="shop.service"}))"), seconds, 0.05 * seconds);
  EXPECT_GE(query(R"(sum(profd_unit_off_cpu_seconds_total{unit="shop.service",state="blocked"}))"), 0.95 * seconds);
  EXPECT_GT(query(R"(sum(profd_module_cpu_seconds_total{module="split"}))"), seconds / 2);
  EXPECT_GT(query("sum(profd_run_queue_delay_seconds_count)"), 0);

  // Rates need work between two scrapes, and memory needs a process.
  const Child resident = unit.Start({"/usr/bin/python3", "-c", "input()"}, {.interactive = true});
  unit.Run({Workload("split"), "0.5"});
  const std::set<std::string> queries = DashboardQueries();
  EXPECT_GT(queries.size(), 25);
  for (const std::string& expression : queries) {
    Outcome answer;
    ASSERT_TRUE(WaitUntil([&] {
      answer = RunCommand({"promtool", "query", "instant", "http://" + address, expression});
      return answer.out.find(" => ") != std::string::npos && answer.out.find("NaN") == std::string::npos;
    })) << expression
        << answer;
  }

  const std::string text = BodyOf(Fetch(daemon, "/metrics"));
  const Outcome checked = RunCommand({"promtool", "check", "metrics"}, {.input = text});
  EXPECT_TRUE(checked.ok() && checked.out.empty() && checked.err.empty()) << checked;
  const Series series = ParseSeries(text);
  EXPECT_EQ(series.at("profd_samples_taken_total"),
            series.at("profd_samples_reported_total") + SumOfSeries(series, "profd_samples_lost_total"));
}

TEST_F(Fleet, ProfilesNeedTheToken) {
  Daemon daemon({.http = true});
  const std::vector<std::string> guarded = {"/",
                                            "/v1/view",
                                            "/v1/status",
                                            "/v1/profile",
                                            "/v1/timeline",
                                            "/v1/stalls",
                                            "/v1/why",
                                            "/v1/view/tracks",
                                            "/debug/pprof/profile",
                                            "/debug/pprof/offcpu",
                                            "/debug/pprof/delta_block",
                                            "/debug/pprof/memory"};
  for (const std::string& path : guarded) EXPECT_EQ(StatusOf(Fetch(daemon, path + "?token=")), 403) << path;

  CheckCall(chmod(daemon.dir().Write("token", kToken).c_str(), 0640), "chmod");
  daemon.Configure(fmt::format("http: {{listen: '127.0.0.1:{}', token_file: token}}", daemon.port()));
  ASSERT_THAT(Reload(daemon), HasSubstr("reloaded"));
  for (const std::string& path : guarded) {
    EXPECT_EQ(StatusOf(Fetch(daemon, path)), 401) << path;
    EXPECT_EQ(StatusOf(Fetch(daemon, path, "Authorization: Bearer wrong\r\n")), 401) << path;
  }
  const std::string header = fmt::format("Authorization: Bearer {}\r\n", kToken);
  for (const char* path : {"/", "/v1/view", "/v1/status", "/v1/profile", "/v1/timeline"}) {
    EXPECT_EQ(StatusOf(Fetch(daemon, path, header)), 200) << path;
  }
  EXPECT_THAT(Fetch(daemon, "/debug/pprof/profile?seconds=0", header), HasSubstr("seconds: expected a number from 1"));
  EXPECT_EQ(StatusOf(RawClient(daemon.port(), RawRequest("POST /v1/pause", header)).ReadAll()), 403);
  EXPECT_THAT(daemon.Log() + daemon.Profctl({"status", "--json"}).out, Not(HasSubstr(kToken)));
}

TEST_F(Fleet, GoToolPprofFetchesCpuAndWaitingTimeAtOnce) {
  const Daemon daemon({.yaml = kFastSampling, .token = kToken});
  const Child split = daemon.cgroup().Start({Workload("split"), "600"});
  const Child bystander = daemon.cgroup().Start({"sleep", "600"});
  ASSERT_TRUE(WaitUntil([&] { return daemon.Dump().Under("worker") > 0; }));
  const auto fetch = [&](const std::string& query) { return Pprof(daemon, query + "&seconds=2", "ms"); };
  Child cpu = fetch("profile?comm=split");
  Child runnable = fetch("offcpu?comm=split&type=runnable");
  Child waits = fetch("offcpu?comm=split");
  Child block = fetch("delta_block?comm=split");
  const Outcome running = cpu.Wait();
  const Outcome waiting = waits.Wait();
  ASSERT_TRUE(running.ok() && waiting.ok()) << running << waiting;

  // The worker never sleeps, and the main thread only does.
  const double on_cpu = Cumulative(running.out, "worker");
  EXPECT_NEAR(Cumulative(running.out, "shallow_leaf") / on_cpu, 0.5, 0.1) << running;
  EXPECT_NEAR(on_cpu + Cumulative(runnable.Wait().out, "worker"), 2000, 500) << running;
  EXPECT_NEAR(Cumulative(waiting.out, "main"), 2000, 300) << waiting;
  EXPECT_THAT(waiting.out, AllOf(HasSubstr("Type: off_cpu"), Not(HasSubstr("nanosleep"))));
  const Outcome delayed = block.Wait();
  EXPECT_NEAR(Cumulative(delayed.out, "main"), 2000, 300) << delayed;
  EXPECT_THAT(delayed.out, HasSubstr("Type: delay"));
}

TEST_F(Fleet, EachUnitIsPushedOverTlsUpToTheStop) {
  const PyroscopeReceiver receiver(fmt::format("Bearer {}", kToken));
  Daemon daemon({.yaml = kFastSampling + fmt::format("push: {{url: '{}', ca_file: {}, token_file: token}}",
                                                     receiver.Url(), receiver.CaFile()),
                 .token = kToken});
  const Cgroup unit(daemon.cgroup(), "shop.service");
  const Truth split = ParseTruth(unit.Run({Workload("split"), "0.6"}).out);
  RunSplit(daemon, "0.2");
  EXPECT_EQ(daemon.Stop().status, 0);

  Folded shop =
      receiver.Accepted().Where([](const FoldedStack& stack) { return stack.Has("service_name=shop.service"); });
  for (FoldedStack& stack : shop.stacks) stack.value /= 1000;
  ExpectSplit(shop.Where([](const FoldedStack& stack) { return stack.Has("__name__=process_cpu"); }), split);
  EXPECT_GE(shop.UnderPath({"__name__=block", "type=blocked", "split", "main"}), 0.9 * TotalOf(split));
  EXPECT_THAT(daemon.Log(), AllOf(Not(HasSubstr("cannot push")), Not(HasSubstr(kToken))));
}

TEST_F(Fleet, MemoryIsPushedAndScrapedInBytes) {
  const PyroscopeReceiver receiver(fmt::format("Bearer {}", kToken));
  Daemon daemon({.yaml = fmt::format("push: {{url: '{}', ca_file: {}, token_file: token, interval: 1h}}",
                                     receiver.Url(), receiver.CaFile()),
                 .token = kToken});
  const Child grower = daemon.cgroup().Start({Workload("grower"), "1"}, {.interactive = true});
  ASSERT_TRUE(grower.WaitForOutput("ready"));
  const Outcome scraped = Pprof(daemon, "memory?comm=grower", "MB").Wait();
  EXPECT_THAT(scraped.out, HasSubstr("Type: inuse_space"));
  EXPECT_NEAR(Cumulative(scraped.out, "keep_touched"), 120, 0.15 * 120) << scraped;
  EXPECT_EQ(daemon.Stop().status, 0);

  const Folded pushed = receiver.Accepted().Where(
      [](const FoldedStack& stack) { return stack.Has("memory:inuse_space:bytes:space:bytes"); });
  EXPECT_NEAR(pushed.Under("grower"), ResidentBytesOfProcess(grower.pid()), 4 * kMebibyte) << pushed;
  EXPECT_NEAR(pushed.Under("keep_touched"), 120 * kMebibyte, 0.15 * 120 * kMebibyte) << pushed;
}

}  // namespace
}  // namespace profd::test
