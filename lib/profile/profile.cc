#include "profd/profile/profile.h"

#include <algorithm>

#include "profd/base/units.h"

namespace profd {

std::string FormatValue(int64_t value, const Measure& measure) {
  if (measure.IsTime()) return FormatDuration(std::chrono::duration<double, std::nano>(measure.Nanoseconds(value)));
  return measure.unit == "bytes" ? FormatSize(value) : FormatCount(value);
}

ThreadTotals& ThreadTotals::operator+=(const ThreadTotals& other) {
  cpu += other.cpu;
  kernel_cpu += other.kernel_cpu;
  runnable += other.runnable;
  blocked += other.blocked;
  voluntary_switches += other.voluntary_switches;
  involuntary_switches += other.involuntary_switches;
  migrations += other.migrations;
  for (const auto& [event, count] : other.counters) counters[event] += count;
  return *this;
}

void Profile::Add(const SampleKey& key, Amount amount) {
  if (std::exchange(edited_, false)) {
    for (const Sample& sample : std::exchange(samples_, {})) Add(sample.key, sample.amount);
  }
  const uint32_t position =
      sample_index_.FindOrAdd(BytesHash()(key), [&](uint32_t known) { return samples_[known].key == key; });
  if (position == samples_.size()) samples_.push_back({key, {}});
  samples_[position].amount += amount;
  has_gauges_ |= IsGauge(key.type);
}

void Profile::ForgetGauges() {
  if (!std::exchange(has_gauges_, false)) return;
  std::erase_if(EditSamples(), [](const Sample& sample) { return IsGauge(sample.key.type); });
}

std::vector<Sample>& Profile::EditSamples() {
  if (!std::exchange(edited_, true)) sample_index_ = {};
  return samples_;
}

std::vector<ThreadRow> Profile::TakeThreads() {
  thread_index_.clear();
  return std::exchange(threads_, {});
}

void Profile::ConvertToMicroseconds() {
  const auto convert = [](int64_t nanoseconds) { return (nanoseconds + 500) / 1000; };
  info.in_microseconds = true;
  for (size_t type = 0; type < kSampleTypes.size(); ++type) {
    if (kSampleTypes[type].unit == kNanoseconds) info.grain[type] = convert(info.grain[type]);
  }
  for (auto& [key, amount] : samples_) {
    if (kSampleTypes[Index(key.type)].unit != kNanoseconds) continue;
    for (const auto& field : std::span(kAmountFields).subspan<1>())
      amount.*field.member = convert(amount.*field.member);
  }
  for (auto& [task, totals] : threads_) {
    for (Duration* time : {&totals.cpu, &totals.kernel_cpu, &totals.runnable, &totals.blocked})
      *time = Duration(convert(time->count()));
  }
}

void Profile::AddThread(TaskId task, const ThreadTotals& totals) {
  const auto [entry, added] = thread_index_.try_emplace(task, threads_.size());
  if (added) threads_.push_back({task, {}});
  threads_[entry->second].totals += totals;
}

void Profile::Reserve(size_t samples, size_t threads) {
  samples_.reserve(samples);
  sample_index_.Reserve(samples);
  threads_.reserve(threads);
  thread_index_.reserve(threads);
}

void Profile::Merge(const Profile& other) {
  MergeInfo(info, other.info);
  ForgetGauges();
  Importer import(other.names, names);
  for (const Sample& sample : other.samples()) Add(Import(sample.key, import), sample.amount);
  for (const ThreadRow& row : other.threads()) AddThread(import(row.task), row.totals);
  for (const Event& event : other.events.list()) {
    events.Copy(other.events, event, [&](const SampleKey& key) { return Import(key, import); });
  }
}

size_t Profile::MemoryBytes() const {
  return names.MemoryBytes() + events.MemoryBytes() + ResidentBytesOf(samples_) + ResidentBytesOf(threads_) +
         sample_index_.MemoryBytes() + (thread_index_.bucket_count() * sizeof(decltype(thread_index_)::value_type));
}

void MergeInfo(ProfileInfo& into, const ProfileInfo& other) {
  into.measure = other.measure;
  if (other.period != 0) into.period = other.period;
  if (into.range == TimeRange{}) {
    into.range = other.range;
  } else if (other.range != TimeRange{}) {
    into.range = {std::min(into.range.start, other.range.start), std::max(into.range.end, other.range.end)};
  }
  into.observed += other.observed;
  into.resolution = std::max(into.resolution, other.resolution);
  into.gaps.insert(into.gaps.end(), other.gaps.begin(), other.gaps.end());
  into.cpus = std::max(into.cpus, other.cpus);
  into.samples_lost += other.samples_lost;
  into.idle_hidden += other.idle_hidden;
  std::ranges::transform(into.grain, other.grain, into.grain.begin(), std::ranges::max);
  into.ids_dropped |= other.ids_dropped;
  into.in_microseconds |= other.in_microseconds;
  into.notes.insert(other.notes.begin(), other.notes.end());
}

}  // namespace profd
