#include "daemon/export/push/series.h"

#include <map>
#include <span>

#include "daemon/export/push/protocols.h"
#include "profd/base/text.h"
#include "profd/format/gzip.h"
#include "profd/profile/reduce.h"
#include "profd/query/service.h"

namespace profd::push {
namespace {

constexpr size_t kPartBytes = kPyroscopeMaxBytes / 2;  // other machines draw on the same rate limit

TypeChoice KindOfProfile(SampleType type) {
  if (IsWait(type)) return TypeChoice::kOffCpu;
  return type == SampleType::kMemory ? TypeChoice::kMemory : TypeChoice::kCpu;
}

// What of a task decides its series. The process is a frame instead.
Task OwnerOf(const Task& task) {
  Task owner{.kind = task.kind};
  for (const Label<Task>& label : kTaskLabels) {
    if (label.reaches_metrics) label.set(owner, label.get(task));
  }
  owner.process = StringId::kEmpty;
  return owner;
}

Labels LabelsOf(const Task& owner, const Dictionary& names) {
  Labels labels = {{"service_name", ValidUtf8(ServiceName(names, owner))}};
  for (const Label<Task>& label : kTaskLabels) {
    if (!label.reaches_metrics || !label.IsSet(owner)) continue;
    labels[std::string(label.name == "pod" ? "pod_uid" : label.name)] = ValidUtf8(names[label.Text(owner)]);
  }
  return labels;
}

// Pyroscope makes a series of each label, so a sample keeps only its type: its process becomes its outermost frame.
Profile WithoutLabels(const Profile& from, std::span<const Sample* const> samples) {
  Profile plain;
  plain.info = from.info;
  Importer import(from.names, plain.names);
  std::vector<FrameId> frames;
  for (const Sample* sample : samples) {
    frames.clear();
    for (const FrameId frame : from.names[sample->key.stack]) frames.push_back(import(frame));
    frames.push_back(plain.names.InternMarker(from.names[from.names[sample->key.task].process]));
    plain.Add({.stack = plain.names.InternStack(frames), .type = sample->key.type}, sample->amount);
  }
  return plain;
}

// In as many parts as the server's limits need.
void AddParts(const Profile& profile, const Series& series, std::span<const Sample* const> samples,
              const PushOptions& options, std::vector<std::string>& parts) {
  Profile plain = WithoutLabels(profile, samples);
  if (series.type == TypeChoice::kMemory) plain.info.range.start = plain.info.range.end;
  // Pyroscope keeps one profile for each series and millisecond.
  plain.info.range.start += std::chrono::milliseconds(parts.size());
  while (true) {
    if (plain.samples().size() <= kPyroscopeMaxSamples) {
      Encoded encoded = WireOf(options.protocol).encode(plain, series, options.labels);
      if (encoded.uncompressed_bytes <= kPartBytes || plain.samples().size() == 1) {
        return parts.push_back(std::move(encoded.body));
      }
    }
    // A server would average the parts of a gauge, so that is resampled instead.
    const size_t before = plain.samples().size();
    if (series.type == TypeChoice::kMemory) ReduceToFit(plain, plain.MemoryBytes() - 1);
    if (plain.samples().size() == before) break;
  }
  plain = {};
  AddParts(profile, series, samples.first(samples.size() / 2), options, parts);
  AddParts(profile, series, samples.subspan(samples.size() / 2), options, parts);
}

}  // namespace

std::vector<std::string> EncodePushRequests(const Profile& profile, const PushOptions& options) {
  // Owners that differ may have the same labels, and the server knows a series by those alone.
  std::map<Series, std::vector<const Sample*>> all;
  Interner<TaskId, Task> owners;
  std::map<std::pair<TaskId, TypeChoice>, std::vector<const Sample*>*> by_owner;
  for (const Sample& sample : profile.samples()) {
    const Task owner = OwnerOf(profile.names[sample.key.task]);
    const TypeChoice type = KindOfProfile(sample.key.type);
    auto& samples = by_owner[{owners.Intern(owner), type}];
    if (samples == nullptr) samples = &all[{type, LabelsOf(owner, profile.names)}];
    samples->push_back(&sample);
  }
  std::vector<std::string> requests;
  for (const auto& [series, samples] : all) {
    std::vector<std::string> parts;
    AddParts(profile, series, samples, options, parts);
    std::ranges::move(parts, std::back_inserter(requests));
  }
  return requests;
}

std::string EncodeScrape(Profile profile, PprofOptions format) {
  format.thread_totals = format.gzip = false;
  for (bool shrank = true;;) {
    if (!shrank || profile.samples().size() <= kPyroscopeMaxSamples) {
      const std::string pprof = WritePprof(profile, format);
      if (!shrank || pprof.size() <= kPyroscopeMaxBytes) return Gzip(pprof);
    }
    const size_t before = profile.MemoryBytes();
    ReduceToFit(profile, before - 1);
    shrank = profile.MemoryBytes() < before;
  }
}

}  // namespace profd::push
