#include "profd/api/status.h"

#include <algorithm>

#include "lib/api/json.h"

namespace profd {
namespace {

using nlohmann::json;

// Each struct lists its fields once, for both directions.
template <typename Visit>
void VisitFields(Feature& feature, Visit visit) {
  visit("name", feature.name);
  visit("available", feature.available);
  visit("detail", feature.detail);
}

template <typename Visit>
void VisitFields(BinaryGap& gap, Visit visit) {
  visit("path", gap.path);
  visit("cut_stacks", gap.cut_stacks);
  visit("unnamed_stacks", gap.unnamed_stacks);
  visit("problem", gap.problem);
  visit("fix", gap.fix);
}

template <typename Visit>
void VisitFields(Histogram& histogram, Visit visit) {
  visit("upper_bounds_us", histogram.upper_bounds);
  visit("counts", histogram.counts);
  visit("sum_us", histogram.sum);
}

template <typename Visit>
void VisitFields(StoreStatus& store, Visit visit) {
  visit("path", store.path);
  visit("problem", store.problem);
  visit("bytes", store.bytes);
  visit("max_bytes", store.max_bytes);
  visit("oldest_unix_us", store.oldest);
}

template <typename Visit>
void VisitFields(PushStatus& push, Visit visit) {
  visit("url", push.url);
  visit("problem", push.problem);
  visit("sent", push.sent);
  visit("failed", push.failed);
  visit("dropped", push.dropped);
  visit("queued_bytes", push.queued_bytes);
}

template <typename Visit>
void VisitFields(Status& status, Visit visit) {
  visit("version", status.version);
  visit("pid", status.pid);
  visit("uptime_us", status.uptime);
  visit("scope_cgroups", status.scope_cgroups);
  visit("scope_pid", status.scope_pid);
  visit("store", status.store);
  visit("push", status.push);

  Health& health = status.health;
  visit("samples_taken", health.samples_taken);
  visit("samples_reported", health.samples_reported);
  visit("samples_lost", health.samples_lost);
  visit("wait_stacks", health.wait_stacks);
  visit("user_stacks", health.user_stacks);
  visit("stacks_complete", health.stacks_complete);
  visit("stacks_named", health.stacks_named);
  visit("stacks_cut", health.stacks_cut);
  visit("binary_gaps", health.binary_gaps);
  visit("incidents", health.incidents);
  visit("run_queue_delay", health.run_queue_delay);
  visit("frequency_hz", health.frequency);
  visit("cpus", health.cpus);
  visit("paused", health.paused);
  visit("limited", health.limited);
  visit("features", health.features);
  visit("own_cpu_us", health.own_cpu);
  visit("memory_bytes", health.memory_bytes);
}

template <typename T>
concept HasFields = requires(T& value) { VisitFields(value, [](const char*, auto&) {}); };
template <typename T>
concept IsList = std::is_same_v<T, std::vector<typename T::value_type>>;

template <typename T>
json ToJson(T& value) {
  if constexpr (std::is_same_v<T, Duration>) {
    return Microseconds(value);
  } else if constexpr (std::is_same_v<T, WallTime>) {
    return Microseconds(value.time_since_epoch());
  } else if constexpr (IsList<T>) {
    json list = json::array();
    for (auto& item : value) list.push_back(ToJson(item));
    return list;
  } else if constexpr (HasFields<T>) {
    json object = json::object();
    VisitFields(value, [&](const char* name, auto& field) { object[name] = ToJson(field); });
    return object;
  } else {
    return value;
  }
}

// A field that is missing keeps its default, so that profctl can read an older daemon.
template <typename T>
void FromJson(const json& from, T& value) {
  if constexpr (std::is_same_v<T, Duration> || std::is_same_v<T, WallTime>) {
    constexpr int64_t kLongest = INT64_MAX / 1000;
    value = T(std::chrono::microseconds(std::clamp(from.get<int64_t>(), -kLongest, kLongest)));
  } else if constexpr (IsList<T>) {
    for (const json& item : from) FromJson(item, value.emplace_back());
  } else if constexpr (HasFields<T>) {
    VisitFields(value, [&](const char* name, auto& field) {
      if (from.contains(name)) FromJson(from[name], field);
    });
  } else {
    from.get_to(value);
  }
}

}  // namespace

std::string StatusToJson(const Status& status) {
  Status fields = status;
  return DumpJson(ToJson(fields));
}

Result<Status> StatusFromJson(std::string_view text) {
  try {
    Status status;
    // Every number is an integer, and converting a huge float to one is undefined.
    const json parsed = json::parse(text, [](int, json::parse_event_t, json& each) { return !each.is_number_float(); });
    if (!parsed.contains("version")) return Fail("the answer is not profd's status: check the socket's path");
    FromJson(parsed, status);
    return status;
  } catch (const json::exception& error) {
    return Fail("cannot read the daemon's status ({}): use the profctl that came with it", error.what());
  }
}

}  // namespace profd
