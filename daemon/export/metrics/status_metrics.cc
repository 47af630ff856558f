#include "daemon/export/metrics/status_metrics.h"

#include <fmt/format.h>

#include "profd/base/text.h"

namespace profd::metrics {
namespace {

void WriteCounts(Exposition& out, std::string_view label, const std::map<std::string, int64_t>& counts) {
  for (const auto& [name, count] : counts) out.Add(count, {{label, ValidUtf8(name)}});
}

void WriteRunQueueDelay(const Histogram& histogram, Exposition& out) {
  out.Histogram("run_queue_delay_seconds", "How long threads waited for a CPU once they could run.");
  int64_t count = 0;
  for (size_t i = 0; i < histogram.counts.size(); ++i) {
    count += histogram.counts[i];
    if (i >= histogram.upper_bounds.size()) continue;
    out.Add(count, {{"le", fmt::format("{}", Seconds(histogram.upper_bounds[i]))}}, "_bucket");
  }
  out.Add(count, {{"le", "+Inf"}}, "_bucket");
  out.Add(Seconds(histogram.sum), {}, "_sum");
  out.Add(count, {}, "_count");
}

void WriteSampling(const Health& health, Exposition& out) {
  out.Counter("samples_taken", "CPU samples taken: those reported and those lost.").Add(health.samples_taken);
  out.Counter("samples_reported", "CPU samples that reached a profile.").Add(health.samples_reported);
  WriteCounts(out.Counter("samples_lost", "CPU samples lost, by reason."), "reason", health.samples_lost);
  out.Counter("wait_stacks", "Stacks taken of waits and of wakers.").Add(health.wait_stacks);
  out.Counter("user_stacks", "Stacks that have a user part.").Add(health.user_stacks);
  out.Counter("stacks_complete", "User stacks that reach the thread's entry.").Add(health.stacks_complete);
  out.Counter("stacks_named", "User stacks in which every frame has a name.").Add(health.stacks_named);
  WriteCounts(out.Counter("stacks_cut", "User stacks that are incomplete, by reason."), "reason", health.stacks_cut);
  WriteCounts(out.Counter("incidents", "Trouble that the daemon dealt with, by kind."), "kind", health.incidents);

  out.Gauge("sampling_frequency_hertz", "Samples a second on each CPU, as in effect now.").Add(health.frequency);
  out.Gauge("cpus", "CPUs being sampled.").Add(health.cpus);
  out.Gauge("paused", "1 while collection is paused.").Add(health.paused);
  out.Gauge("limited", "1 while detail is being given up to stay within the limits.").Add(!health.limited.empty());
  std::map<std::string, int64_t> features;
  for (const Feature& feature : health.features) features[feature.name] = feature.available ? 1 : 0;
  WriteCounts(out.Gauge("feature_available", "1 for each feature that works on this machine."), "feature", features);
}

void WriteStoreAndPush(const Status& status, history::HistoryFault fault, Exposition& out) {
  const StoreStatus& store = status.store;
  out.Gauge("history_size_bytes", "The size of the history on disk.").Add(store.bytes);
  out.Gauge("history_max_size_bytes", "history.max_size.").Add(store.max_bytes);
  out.Gauge("history_oldest_timestamp_seconds", "Where the history begins.")
      .Add(Seconds(store.oldest.time_since_epoch()));
  out.Gauge("history_problem", "1 for what is wrong with the history on disk. profctl status has the details.");
  for (const std::string_view kind : kEnumNames<history::HistoryFault>) {
    if (!kind.empty()) out.Add(kind == NameOf(fault), {{"kind", kind}});
  }

  const PushStatus& push = status.push;
  if (push.url.empty()) return;
  out.Counter("push_requests", "Requests to the profile server, by outcome.");
  out.Add(push.sent, {{"outcome", "sent"}});
  out.Add(push.failed, {{"outcome", "failed"}});
  out.Counter("push_dropped", "Requests given up, as refused or for want of room in the queue.").Add(push.dropped);
  out.Gauge("push_queue_bytes", "The size of the requests that wait to be sent.").Add(push.queued_bytes);
}

}  // namespace

void WriteStatusMetrics(const Status& status, history::HistoryFault fault, Exposition& out) {
  WriteRunQueueDelay(status.health.run_queue_delay, out);
  WriteSampling(status.health, out);
  WriteStoreAndPush(status, fault, out);
  out.Counter("self_cpu_seconds", "CPU time of the daemon and its readers.").Add(Seconds(status.health.own_cpu));
  out.Gauge("self_memory_bytes", "Memory of the daemon, its readers and its BPF maps.").Add(status.health.memory_bytes);
  out.Gauge("uptime_seconds", "Time since the daemon started.").Add(Seconds(status.uptime));
  out.Gauge("build_info", "The version, as a label.").Add(1, {{"version", status.version}});
}

}  // namespace profd::metrics
