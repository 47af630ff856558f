#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <protozero/pbf_writer.hpp>
#include <set>

#include "lib/format/pprof_schema.h"
#include "lib/format/recorded_events.h"
#include "lib/format/recording.h"
#include "profd/base/memo.h"
#include "profd/base/text.h"
#include "profd/format/gzip.h"
#include "profd/format/pprof.h"

namespace profd {
namespace {

using protozero::pbf_writer;

// A sample type, and which part of which samples it holds.
struct Column {
  std::string_view name;
  std::string_view unit;
  TypeChoice of;
  int64_t Amount::* part;
};

std::vector<Column> TimeColumns(const ProfileInfo& info, TypeChoice type, bool with_wall) {
  const Measure& measure = info.measure;
  const std::string_view time_unit = info.in_microseconds ? kMicroseconds : kNanoseconds;
  using recording::kCount;
  using recording::kSamples;
  const bool has_cpu = Includes(type, SampleType::kCpu);
  std::vector<Column> columns;
  if (has_cpu && measure.name != kSamples) columns.push_back({kSamples, kCount, TypeChoice::kCpu, &Amount::samples});
  if (has_cpu)
    columns.push_back(
        {measure.name, measure == Measure{} ? time_unit : measure.unit, TypeChoice::kCpu, &Amount::value});
  if (type == TypeChoice::kCpu) return columns;
  // Parca would take a count called "samples" for periods of time.
  columns.push_back({recording::kWaitSamples, kCount, TypeChoice::kOffCpu, &Amount::samples});
  columns.push_back({recording::kOffCpu, time_unit, TypeChoice::kOffCpu, &Amount::value});
  if (with_wall) columns.push_back({recording::kWall, time_unit, TypeChoice::kWall, &Amount::value});
  return columns;
}

bool IsBlockProfile(const PprofOptions& options) {
  return options.well_known_types && options.type && !Includes(*options.type, SampleType::kCpu) &&
         options.type != TypeChoice::kMemory;
}

std::vector<Column> ColumnsFor(const Profile& profile, const PprofOptions& options) {
  const std::optional<TypeChoice> type = options.type;
  if (IsBlockProfile(options)) return {{recording::kDelay, kNanoseconds, TypeChoice::kOffCpu, &Amount::value}};
  const auto is_memory = [](const Sample& sample) { return sample.key.type == SampleType::kMemory; };
  std::vector<Column> columns;
  if (type != TypeChoice::kMemory) {
    columns = TimeColumns(profile.info, type.value_or(TypeChoice::kWall),
                          type == TypeChoice::kWall && profile.info.measure.IsTime());
  }
  if (type ? type == TypeChoice::kMemory : std::ranges::any_of(profile.samples(), is_memory)) {
    if (!options.well_known_types) {
      columns.push_back({recording::kMemorySamples, recording::kCount, TypeChoice::kMemory, &Amount::samples});
    }
    columns.push_back({recording::kInUse, recording::kBytes, TypeChoice::kMemory, &Amount::value});
  }
  return columns;
}

// Each table goes to a buffer of its own as its entries are first used, which gives ids 1..N in order.
class PprofWriter {
 public:
  PprofWriter(const Profile& profile, const PprofOptions& options)
      : profile_(profile),
        names_(profile.names),
        options_(options),
        type_(options.type.value_or(TypeChoice::kWall)),
        columns_(ColumnsFor(profile, options)) {
    Text("");
  }

  std::string Write() {
    for (const Column& column : columns_) WriteValueType(pprof::profile::kSampleType, column.name, column.unit);
    LeadWithProgram();
    for (const Sample& sample : profile_.samples()) {
      if (!options_.type || Includes(type_, sample.key.type)) WriteSample(sample);
    }
    if (!profile_.events.empty()) WriteEvents();
    for (const StackId stack : waker_stacks_) WriteWakerStack(stack);
    WriteHeader();
    for (const std::string* table : {&mappings_, &locations_, &functions_, &strings_}) out_ += *table;
    return std::move(out_);
  }

 private:
  int64_t Text(std::string_view text) {
    const auto [entry, added] = string_ids_.try_emplace(std::string(text), string_ids_.size());
    if (added) pbf_writer(strings_).add_string(pprof::profile::kString, ValidUtf8(text));
    return entry->second;
  }
  int64_t Text(StringId id) {
    return strings_by_id_.Get(id, [&] { return Text(names_[id]); });
  }

  int64_t TypeName(std::string_view name) { return Text(recording::SampleTypeName(name)); }

  void WriteValueType(pprof::Tag tag, std::string_view name, std::string_view unit) {
    pbf_writer top(out_);
    pbf_writer message(top, tag);
    message.add_int64(pprof::value_type::kType, TypeName(name));
    message.add_int64(pprof::value_type::kUnit, Text(unit));
  }

  void WriteHeader() {
    const ProfileInfo& info = profile_.info;
    const bool cpu_leads = !options_.type || type_ == TypeChoice::kCpu;
    const bool has_period = Includes(type_, SampleType::kCpu);
    if (type_ == TypeChoice::kMemory) {
      WriteValueType(pprof::profile::kPeriodType, recording::kSpace, recording::kBytes);
    } else if (IsBlockProfile(options_)) {
      WriteValueType(pprof::profile::kPeriodType, "contentions", recording::kCount);
    } else {
      WriteValueType(pprof::profile::kPeriodType, has_period ? info.measure.name : recording::kOffCpu,
                     has_period ? info.measure.unit : kNanoseconds);
    }

    pbf_writer top(out_);
    top.add_int64(pprof::profile::kPeriod, has_period ? info.period : 1);
    top.add_int64(pprof::profile::kTime, info.range.start.time_since_epoch().count());
    // Parca divides by a duration, if there is one.
    if (type_ != TypeChoice::kMemory) top.add_int64(pprof::profile::kDuration, info.observed.count());
    top.add_int64(pprof::profile::kDefaultSampleType, TypeName(cpu_leads ? info.measure.name : columns_.back().name));
    for (const std::string& comment : recording::WriteComments(profile_, options_.thread_totals)) {
      top.add_int64(pprof::profile::kComment, Text(comment));
    }
  }

  // pprof titles its reports with the first mapping. An unnamed one leaves the title out.
  void LeadWithProgram() {
    std::map<StringId, Frame> programs;
    for (size_t id = 0; id < names_.frame_count(); ++id) {
      const Frame frame = names_[static_cast<FrameId>(id)];
      const std::string_view module = names_[frame.module];
      const bool is_library = module.starts_with('[') || module.find(".so") != std::string_view::npos;
      if (frame.kind == FrameKind::kUser && !module.empty() && !is_library) programs.emplace(frame.module, frame);
    }
    MappingId(programs.size() == 1 ? programs.begin()->second : Frame{});
  }

  uint64_t MappingId(const Frame& frame) {
    const Frame identity{
        .module = frame.module, .kind = frame.kind, .runtime = frame.runtime, .build_id = frame.build_id};
    const auto [entry, added] = mapping_ids_.try_emplace(identity, mapping_ids_.size() + 1);
    if (added) {
      pbf_writer table(mappings_);
      pbf_writer mapping(table, pprof::profile::kMapping);
      mapping.add_uint64(pprof::mapping::kId, entry->second);
      mapping.add_int64(pprof::mapping::kFile,
                        Text(recording::MappingName({frame.kind, names_[frame.module], frame.runtime})));
      if (frame.build_id != StringId::kEmpty) mapping.add_int64(pprof::mapping::kBuildId, Text(frame.build_id));
      for (const pprof::Tag flag : {pprof::mapping::kHasFunctions, pprof::mapping::kHasFiles, pprof::mapping::kHasLines,
                                    pprof::mapping::kHasInlined}) {
        mapping.add_bool(flag, true);
      }
    }
    return entry->second;
  }

  // pprof shortens a name that equals its system name, so only the names that are offsets have one.
  uint64_t FunctionId(const Frame& frame) {
    const Frame identity{
        .function = frame.function, .file = frame.file, .unnamed = frame.unnamed, .start_line = frame.start_line};
    const auto [entry, added] = function_ids_.try_emplace(identity, function_ids_.size() + 1);
    if (added) {
      pbf_writer table(functions_);
      pbf_writer function(table, pprof::profile::kFunction);
      function.add_uint64(pprof::function::kId, entry->second);
      function.add_int64(pprof::function::kName, Text(frame.function));
      if (frame.unnamed) function.add_int64(pprof::function::kSystemName, Text(frame.function));
      if (frame.file != StringId::kEmpty) function.add_int64(pprof::function::kFile, Text(frame.file));
      if (frame.start_line != 0) function.add_int64(pprof::function::kStartLine, frame.start_line);
    }
    return entry->second;
  }

  // `frames` are those inlined at one place, and then the function that holds them.
  uint64_t LocationId(std::span<const FrameId> frames) {
    const size_t known = location_ids_.size();
    const uint64_t id = location_ids_.Intern(frames);
    if (id < known) return id;
    pbf_writer table(locations_);
    pbf_writer location(table, pprof::profile::kLocation);
    location.add_uint64(pprof::location::kId, id);
    location.add_uint64(pprof::location::kMapping, MappingId(names_[frames.back()]));
    for (const FrameId frame : frames) {
      pbf_writer line(location, pprof::location::kLine);
      line.add_uint64(pprof::line::kFunction, FunctionId(names_[frame]));
      if (names_[frame].line != 0) line.add_int64(pprof::line::kLine, names_[frame].line);
    }
    return id;
  }

  void WriteStack(pbf_writer& sample, StackId stack) {
    protozero::packed_field_uint64 ids(sample, pprof::sample::kLocation);
    ForEachLocation(names_, stack, [&](std::span<const FrameId> frames) {
      ids.add_element(frames.size() == 1 ? lone_locations_.Get(frames[0], [&] { return LocationId(frames); })
                                         : LocationId(frames));
    });
  }

  void WriteLabel(pbf_writer& sample, std::string_view key, pprof::Tag tag, int64_t value) {
    if (value == 0) return;
    pbf_writer label(sample, pprof::sample::kLabel);
    label.add_int64(pprof::label::kKey, Text(key));
    label.add_int64(tag, value);
  }

  template <typename Owner, size_t N>
  void WriteLabels(pbf_writer& sample, std::string_view prefix, const std::array<Label<Owner>, N>& labels,
                   const Owner& owner) {
    for (const Label<Owner>& label : labels) {
      if (!label.IsSet(owner)) continue;
      const int64_t key = Text(prefix.empty() ? label.name : std::string(prefix).append(label.name));
      pbf_writer message(sample, pprof::sample::kLabel);
      message.add_int64(pprof::label::kKey, key);
      if (label.type == LabelType::kText) message.add_int64(pprof::label::kText, Text(label.Text(owner)));
      if (label.type == LabelType::kChoice)
        message.add_int64(pprof::label::kText, Text(label.choices[label.get(owner)]));
      if (label.type == LabelType::kNumber) message.add_int64(pprof::label::kNumber, label.get(owner));
      // pprof drops a number that is 0 unless it has a unit.
      if (label.unset != 0) message.add_int64(pprof::label::kUnit, key);
    }
  }

  void WriteLabels(pbf_writer& message, const Sample& sample) {
    const SampleKey& key = sample.key;
    if (IsWait(key.type) || IsGauge(key.type))
      WriteLabel(message, recording::kTypeLabel, pprof::label::kText, Text(NameOf(key.type)));
    WriteLabels(message, "", kSampleLabels, key);
    for (const auto& [prefix, member] : recording::kSampleTasks) {
      if (key.*member != TaskId::kNone) WriteLabels(message, prefix, kTaskLabels, names_[key.*member]);
    }
    WriteLabel(message, recording::kWakerStackLabel, pprof::label::kNumber, static_cast<int64_t>(key.waker_stack));
    for (const auto& [name, member] : recording::kAmountLabels) {
      WriteLabel(message, name, pprof::label::kNumber, sample.amount.*member);
    }
  }

  void WriteValues(pbf_writer& sample, SampleType type, const Amount& amount) {
    protozero::packed_field_int64 values(sample, pprof::sample::kValue);
    for (const Column& column : columns_) values.add_element(Includes(column.of, type) ? amount.*column.part : 0);
  }

  // An event whose key no sample has gets one with no value, which other tools ignore.
  void WriteEvents() {
    Memo<uint32_t, uint32_t> places;
    const std::string events = recording::WriteEvents(profile_.events, [&](const Event& event) {
      return places.Get(event.key, [&] {
        const SampleKey key = profile_.events.KeyOf(event);
        if (!sample_places_.contains(key)) WriteSample({key, {}});
        return sample_places_[key];
      });
    });
    pbf_writer(out_).add_bytes(pprof::profile::kEvents, events);
  }

  void WriteSample(const Sample& sample) {
    if (!profile_.events.empty()) sample_places_[sample.key] = samples_written_++;
    pbf_writer top(out_);
    pbf_writer message(top, pprof::profile::kSample);
    WriteStack(message, sample.key.stack);
    WriteValues(message, sample.key.type, sample.amount);
    WriteLabels(message, sample);
    if (sample.key.waker_stack != StackId::kEmpty) waker_stacks_.insert(sample.key.waker_stack);
  }

  // As a sample with no value, which other tools ignore.
  void WriteWakerStack(StackId stack) {
    pbf_writer top(out_);
    pbf_writer message(top, pprof::profile::kSample);
    WriteStack(message, stack);
    WriteValues(message, SampleType::kCpu, {});
    WriteLabel(message, recording::kDefinesStackLabel, pprof::label::kNumber, static_cast<int64_t>(stack));
  }

  const Profile& profile_;
  const Dictionary& names_;
  const PprofOptions& options_;
  TypeChoice type_;
  std::vector<Column> columns_;

  std::string out_;
  std::string mappings_;
  std::string locations_;
  std::string functions_;
  std::string strings_;

  boost::unordered_flat_map<std::string, int64_t> string_ids_;
  Memo<StringId, int64_t> strings_by_id_;
  boost::unordered_flat_map<Frame, uint64_t, BytesHash> mapping_ids_;
  boost::unordered_flat_map<Frame, uint64_t, BytesHash> function_ids_;
  SequenceInterner<uint64_t, FrameId> location_ids_;
  Memo<FrameId, uint64_t> lone_locations_;
  std::set<StackId> waker_stacks_;
  boost::unordered_flat_map<SampleKey, uint32_t, BytesHash> sample_places_;  // only if there are events
  uint32_t samples_written_ = 0;
};

}  // namespace

std::string WritePprof(const Profile& profile, const PprofOptions& options) {
  std::string bytes = PprofWriter(profile, options).Write();
  return options.gzip ? Gzip(bytes) : std::move(bytes);
}

}  // namespace profd
