#include <gmock/gmock.h>

#include "daemon/export/metrics/time_metrics.h"
#include "profd/query/service.h"
#include "profd/query/top.h"
#include "tests/support/series.h"

namespace profd::test {
namespace {

using Texts = std::map<std::string_view, std::string_view>;
using Rows = std::map<std::string, int64_t>;

Task TaskWith(Dictionary& names, const Texts& texts) {
  Task task;
  for (const auto& [name, text] : texts) {
    std::ranges::find(kTaskLabels, name, &LabelTraits::name)->SetText(task, names.Intern(text));
  }
  return task;
}

// Each task has a bit of its own, so that a sum says which were selected.
Profile Node() {
  Profile profile;
  int64_t bit = 1;
  const auto add = [&](const Texts& texts) {
    const TaskId task = profile.names.Intern(TaskWith(profile.names, texts));
    profile.Add({.task = task}, {1, bit});
    profile.AddThread(task, {.cpu = Duration(bit)});
    bit *= 2;
  };
  const auto add_pod = [&](std::string_view id, std::string_view uid, std::string_view space, std::string_view image) {
    add({{"container", id},
         {"container_name", "app"},
         {"image", image},
         {"pod", uid},
         {"pod_name", "web-0"},
         {"namespace", space},
         {"workload", "web"}});
  };
  add_pod("db12ffff", "1111-aaaa", "shop", "registry:5000/team/web:2@sha256:ab");
  add_pod("0123ffff", "2222-aaaa", "test", "registry:5000/team/web:3");
  add({{"container", "4567ffff"}, {"container_name", "db"}, {"image", "postgres"}});
  add({{"container", "db2"}, {"container_name", "db2"}});
  add({{"container", "89abffff"}, {"pod", "3333-aaaa"}});
  add({{"process", "sshd"}});
  return profile;
}

int64_t BitsOf(const std::string& option, const std::string& text) {
  return TotalValue(*Select(Node(), {.labels = {{option, {text}}}}));
}

Rows RowsOf(GroupKey key) {
  Rows rows;
  const Top top = *ComputeTop(*Select(Node(), {}), {.key = key}, {});
  for (const TopRow& row : top.rows) rows[row.name] = row.total;
  return rows;
}

TEST(ContainerQueries, SelectorsTakeNamesAndIds) {
  for (const auto& [option, text, bits] :
       std::vector<std::tuple<std::string, std::string, int64_t>>{{"container", "app", 3},
                                                                  {"container", "web-0/app", 3},
                                                                  {"container", "ap", 0},
                                                                  {"container", "pp", 0},
                                                                  {"container", "db", 4},
                                                                  {"container", "db12", 1},
                                                                  {"container", "8", 16},
                                                                  {"container", "[none]", 32},
                                                                  {"pod", "web-0", 3},
                                                                  {"pod", "web", 0},
                                                                  {"pod", "2222-a", 2},
                                                                  {"namespace", "shop", 1},
                                                                  {"workload", "web", 3},
                                                                  {"image", "web", 3},
                                                                  {"image", "team/web:2", 1},
                                                                  {"image", "team", 0},
                                                                  {"image", "registry", 0},
                                                                  {"image", "registry:5000/team/web", 3}}) {
    EXPECT_EQ(BitsOf(option, text), bits) << option << " " << text;
  }
}

TEST(ContainerQueries, RowsKeepNamesakesApartAndEachSelectsItself) {
  EXPECT_EQ(
      RowsOf(By("container")),
      (Rows{{"shop/web-0/app", 1}, {"test/web-0/app", 2}, {"db", 4}, {"db2", 8}, {"89abffff", 16}, {"[none]", 32}}));
  EXPECT_EQ(RowsOf(By("pod")), (Rows{{"shop/web-0", 1}, {"test/web-0", 2}, {"3333-aaaa", 16}, {"[none]", 44}}));
  EXPECT_EQ(RowsOf(By("workload")), (Rows{{"shop/web", 1}, {"test/web", 2}, {"[none]", 60}}));
  for (const GroupKey key : {By("container"), By("pod"), By("workload"), By("namespace"), By("image")}) {
    for (const auto& [name, bits] : RowsOf(key)) EXPECT_EQ(BitsOf(std::string(NameOf(key)), name), bits) << name;
  }
}

TEST(ContainerQueries, MetricsKeepNamesakesApartAndStillHaveIds) {
  metrics::TimeMetrics metrics;
  metrics.SetMaxNames(200);
  metrics.Add(Node());
  metrics::Exposition out;
  metrics.Write(out);
  const Series series = ParseSeries(out.Take());
  EXPECT_DOUBLE_EQ(series.at(R"(profd_pod_name_cpu_seconds_total{pod_name="test/web-0",mode="user"})"), 2e-9);
  EXPECT_DOUBLE_EQ(series.at(R"(profd_pod_cpu_seconds_total{pod="2222-aaaa",mode="user"})"), 2e-9);
}

TEST(ServiceName, IsTheSameForRestartsAndReplicas) {
  for (const auto& [service, texts] : std::vector<std::pair<std::string, Texts>>{
           {"shop/web", {{"namespace", "shop"}, {"workload", "web"}, {"container_name", "app"}}},
           {"shop-api", {{"workload", "shop-api"}, {"container_name", "shop-api-2"}}},
           {"my_app", {{"container_name", "my_app"}, {"image", "python:3"}}},
           {"redis", {{"container_name", "eager_turing"}, {"image", "docker.io/library/redis:7"}}},
           {"worker", {{"container_name", "worker-3"}}},
           {"shop_api", {{"container_name", "shop_api_1"}}},
           {"task", {{"container_name", "task-1f2e3d4c-5b6a-4798-8a7b-6c5d4e3f2a1b"}}},
           {"0123456789ab", {{"container", "0123456789abcdef"}, {"unit", "docker-0123456789abcdef.scope"}}},
           {"nginx.service", {{"unit", "nginx.service"}}},
           {"postgresql@15-main.service", {{"unit", "postgresql@15-main.service"}}},
           {"worker@.service", {{"unit", "worker@3.service"}}},
           {"sshd@.service", {{"unit", "sshd@12-10.0.0.1:22-10.0.0.9:50312.service"}}},
           {"session.scope", {{"unit", "session-c41.scope"}}},
           {"run.service", {{"unit", "run-r0123456789abcdef0123456789abcdef.service"}}},
           {"other", {}}}) {
    Dictionary names;
    EXPECT_EQ(ServiceName(names, TaskWith(names, texts)), service);
  }
  EXPECT_EQ(ServiceName({}, {.kind = TaskKind::kKernelThread}), "kernel");
}

}  // namespace
}  // namespace profd::test
