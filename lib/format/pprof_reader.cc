#include <algorithm>
#include <climits>
#include <protozero/exception.hpp>
#include <stdexcept>

#include "lib/format/pprof_message.h"
#include "lib/format/recorded_events.h"
#include "lib/format/recording.h"
#include "lib/format/value_budget.h"
#include "profd/base/memo.h"
#include "profd/format/input.h"
#include "profd/format/pprof.h"

namespace profd {
namespace {

// Samples refer to locations, which hold many frames, so a small file could otherwise ask for endless work.
constexpr size_t kMostFrames = 100'000'000;

// 0 for a unit that is not time.
int64_t NanosecondsIn(std::string_view unit) {
  if (unit == kNanoseconds || unit == "ns") return 1;
  if (unit == "microseconds" || unit == "us") return 1'000;
  if (unit == "milliseconds" || unit == "ms") return 1'000'000;
  return unit == "seconds" || unit == "s" ? 1'000'000'000 : 0;
}

// Which of a sample's values are its count and its amount.
struct ValuePlaces {
  std::optional<size_t> samples;
  std::optional<size_t> value;
  int64_t scale = 1;
};

struct LabelledKey {
  SampleKey key;
  Amount amount;
  bool known_type = true;
  uint64_t waker_stack = 0;
  uint64_t defines_stack = 0;
};

// Turns a decoded message into a Profile. A reference to something that is missing throws std::out_of_range.
class PprofReader {
 public:
  explicit PprofReader(const pprof::Message& message) : message_(message) {}

  Result<Profile> Read() {
    if (message_.sample_types.empty()) throw std::out_of_range("no sample type");
    PROFD_TRY(ReadInfo());
    running_type_ = profile_.info.measure.type();
    std::vector<LabelledKey> waiting_for_stacks;
    boost::unordered_flat_map<uint64_t, StackId> waker_stacks;
    const bool has_events = is_recording_ && !message_.events.empty();
    std::vector<SampleKey> keys;  // for the events, with the file's own numbers for wakers' stacks
    pprof::SampleMessage sample;
    for (const std::string_view bytes : message_.samples) {
      pprof::DecodeSample(bytes, sample);
      LabelledKey labelled = Labelled(sample.labels);
      const auto stack = ReadStack(sample.locations);
      PROFD_TRY(stack);
      labelled.key.stack = *stack;
      PROFD_TRY(ReadAmount(sample.values, PlacesOf(labelled.key.type), labelled.amount));
      if (labelled.defines_stack != 0) waker_stacks[labelled.defines_stack] = *stack;
      if (has_events) keys.emplace_back(labelled.key).waker_stack = static_cast<StackId>(labelled.waker_stack);
      if (labelled.amount == Amount{} || !labelled.known_type) continue;
      if (labelled.waker_stack == 0) {
        profile_.Add(labelled.key, labelled.amount);
      } else {
        waiting_for_stacks.push_back(labelled);
      }
    }
    for (LabelledKey& labelled : waiting_for_stacks) {
      labelled.key.waker_stack = waker_stacks[labelled.waker_stack];
      profile_.Add(labelled.key, labelled.amount);
    }
    for (SampleKey& key : keys) key.waker_stack = waker_stacks[Index(key.waker_stack)];
    if (has_events) PROFD_TRY(Assign(profile_.events, recording::ReadEvents(message_.events, keys)));
    return std::move(profile_);
  }

 private:
  std::string_view Text(uint64_t index) const { return message_.strings.at(index); }
  StringId Intern(uint64_t index) {
    const std::string_view text = Text(index);
    return interned_.Get(index, [&] { return profile_.names.Intern(text); });
  }

  const ValuePlaces& PlacesOf(SampleType type) const {
    if (type == SampleType::kMemory) return memory_places_;
    return IsWait(type) ? wait_places_ : cpu_places_;
  }

  std::optional<size_t> FindType(std::string_view name) const {
    for (size_t i = 0; i < message_.sample_types.size(); ++i) {
      if (Text(message_.sample_types[i].type) == name) return i;
    }
    return std::nullopt;
  }

  Result<> ReadInfo() {
    std::vector<std::string_view> comments;
    size_t comment_bytes = 0;
    for (const uint64_t comment : message_.comments) comment_bytes += comments.emplace_back(Text(comment)).size();
    if (comment_bytes > kMaxInputBytes) throw std::out_of_range("repeated comments");
    const auto is_recording = recording::ReadComments(comments, profile_);
    PROFD_TRY(is_recording);
    is_recording_ = *is_recording;
    const auto samples = FindType(recording::kSamples);
    if (!is_recording_) {
      ReadForeignInfo(samples);
      return {};
    }
    const auto wait_samples = FindType(recording::kWaitSamples);
    cpu_places_ = {samples, FindType(recording::SampleTypeName(profile_.info.measure.name))};
    const auto off_cpu = FindType(recording::kOffCpu);
    wait_places_ = {wait_samples ? wait_samples : samples, off_cpu ? off_cpu : FindType(recording::kDelay)};
    memory_places_ = {FindType(recording::kMemorySamples), FindType(recording::kInUse)};
    return {};
  }

  // As pprof does, this shows the default sample type, or else the last.
  void ReadForeignInfo(std::optional<size_t> samples) {
    const size_t last = message_.sample_types.size() - 1;
    const size_t shown =
        message_.default_sample_type == 0 ? last : FindType(Text(message_.default_sample_type)).value_or(last);
    const pprof::ValueType type = message_.sample_types[shown];
    const int64_t scale = NanosecondsIn(Text(type.unit));
    cpu_places_ = {samples, shown, std::max<int64_t>(scale, 1)};

    ProfileInfo& info = profile_.info;
    info.measure = {std::string(Text(type.type)), std::string(scale == 0 ? Text(type.unit) : kNanoseconds)};
    constexpr uint64_t kLatest = uint64_t{1} << 62;
    if (Text(message_.period_type.unit) == info.measure.unit && message_.period < kLatest) {
      info.period = static_cast<int64_t>(message_.period);
    }
    if (message_.duration >= kLatest || message_.time >= kLatest) return;
    info.observed = Duration(message_.duration);
    const WallTime start{Duration(message_.time)};
    if (message_.time != 0) info.range = {start, start + info.observed};
  }

  Result<> ReadAmount(const std::vector<uint64_t>& values, const ValuePlaces& places, Amount& amount) {
    const auto at = [&](std::optional<size_t> place) { return place ? static_cast<int64_t>(values.at(*place)) : 0; };
    PROFD_TRY(sample_budget_.Spend(at(places.samples)));
    PROFD_TRY(value_budget_.Spend(at(places.value), places.scale));
    for (const auto& field : recording::kAmountLabels) PROFD_TRY(label_budget_.Spend(amount.*field.member));
    amount.samples = at(places.samples);
    amount.value = at(places.value) * places.scale;
    return {};
  }

  // The kind and module of the code in a mapping.
  Frame FrameIn(uint64_t mapping_id) {
    const auto [entry, added] = mapping_frames_.try_emplace(mapping_id);
    const auto mapping = message_.mappings.find(mapping_id);
    if (!added || mapping == message_.mappings.end()) return entry->second;
    const std::string_view file = Text(mapping->second.file);
    auto [kind, module, runtime] = recording::ParseMappingName(file);
    if (!is_recording_) {
      const bool is_kernel = file.starts_with("[kernel");
      kind = is_kernel || file.ends_with(".ko") ? FrameKind::kKernel : FrameKind::kUser;
      module = is_kernel ? kKernelModule : file.substr(file.rfind('/') + 1);
    }
    return entry->second = Frame{.module = profile_.names.Intern(module),
                                 .kind = kind,
                                 .runtime = runtime && is_recording_,
                                 .build_id = Intern(mapping->second.build_id)};
  }

  Frame UnnamedFrame(const pprof::Location& location) {
    Frame frame = FrameIn(location.mapping);
    uint64_t offset = location.address;
    if (const auto mapping = message_.mappings.find(location.mapping); mapping != message_.mappings.end()) {
      offset += mapping->second.offset - mapping->second.start;
    }
    const std::string_view file = frame.module == StringId::kEmpty ? "[unknown]" : profile_.names[frame.module];
    frame.function = profile_.names.Intern(fmt::format("{}+{:#x}", file.substr(0, NAME_MAX), offset));
    frame.unnamed = true;
    return frame;
  }

  const std::vector<FrameId>& FramesAt(uint64_t location_id) {
    const auto [entry, added] = location_frames_.try_emplace(location_id);
    std::vector<FrameId>& frames = entry->second;
    if (!added) return frames;
    const pprof::Location& location = message_.locations.at(location_id);
    if (location.lines.empty()) frames.push_back(profile_.names.Intern(UnnamedFrame(location)));
    for (const pprof::Line& line : location.lines) {
      const pprof::Function& function = message_.functions.at(line.function);
      Frame frame = FrameIn(location.mapping);
      frame.function = Intern(function.name != 0 ? function.name : function.system_name);
      frame.file = Intern(function.file);
      frame.line = static_cast<uint32_t>(line.line);
      frame.start_line = static_cast<uint32_t>(function.start_line);
      frame.inlined = &line != &location.lines.back();
      frame.unnamed = is_recording_ && function.system_name != 0;
      frames.push_back(profile_.names.Intern(frame));
    }
    return frames;
  }

  Result<StackId> ReadStack(const std::vector<uint64_t>& locations) {
    stack_.clear();
    for (const uint64_t location : locations) {
      const std::vector<FrameId>& frames = FramesAt(location);
      frames_read_ += frames.size();
      if (frames_read_ > kMostFrames) return Fail("its stacks hold more than {} frames", kMostFrames);
      stack_.insert(stack_.end(), frames.begin(), frames.end());
    }
    return profile_.names.InternStack(stack_);
  }

  void ReadSampleLabel(std::string_view name, const pprof::Label& label, LabelledKey& out) {
    const auto number = static_cast<int64_t>(label.number);
    if (name == recording::kTypeLabel) {
      const auto type = EnumNamed<SampleType>(Text(label.text));
      out.known_type = type && (IsWait(*type) || IsGauge(*type));
      if (out.known_type) out.key.type = *type;
    }
    if (name == recording::kWakerStackLabel) out.waker_stack = label.number;
    if (name == recording::kDefinesStackLabel) out.defines_stack = label.number;
    recording::SetLabel(kSampleLabels, name, Text(label.text), number, out.key, profile_.names);
  }

  // Samples have few sets of labels between them, apart from those that are amounts.
  LabelledKey Labelled(std::vector<pprof::Label>& labels) {
    constexpr size_t kMostSets = 50'000;
    Amount amount;
    std::erase_if(labels, [&](const pprof::Label& label) {
      return is_recording_ &&
             recording::SetField(recording::kAmountLabels, Text(label.key), amount, static_cast<int64_t>(label.number));
    });
    if (labelled_.size() == kMostSets) {
      label_sets_ = {};
      labelled_.clear();
    }
    if (labelled_.empty()) labelled_.push_back(ReadLabels({}));
    const uint32_t set = label_sets_.Intern(labels);
    if (set == labelled_.size()) labelled_.push_back(ReadLabels(labels));
    LabelledKey out = labelled_[set];
    out.amount = amount;
    return out;
  }

  // Other tools' labels are their users' own, so only those of the task are taken from them.
  LabelledKey ReadLabels(const std::vector<pprof::Label>& labels) {
    LabelledKey out{.key = {.type = running_type_}};
    std::array<Task, recording::kSampleTasks.size()> tasks;
    const size_t task_count = is_recording_ ? tasks.size() : 1;
    for (const pprof::Label& label : labels) {
      const std::string_view name = Text(label.key) == "comm" ? "process" : Text(label.key);
      if (is_recording_) ReadSampleLabel(name, label, out);
      for (size_t i = 0; i < task_count; ++i) {
        const std::string_view prefix = recording::kSampleTasks[i].name;
        if (!name.starts_with(prefix)) continue;
        recording::SetLabel(kTaskLabels, name.substr(prefix.size()), Text(label.text),
                            static_cast<int64_t>(label.number), tasks[i], profile_.names);
      }
    }
    for (size_t i = 0; i < task_count; ++i)
      out.key.*recording::kSampleTasks[i].member = profile_.names.Intern(tasks[i]);
    return out;
  }

  const pprof::Message& message_;
  Profile profile_;
  bool is_recording_ = false;
  SampleType running_type_{};
  ValuePlaces cpu_places_;
  ValuePlaces wait_places_;
  ValuePlaces memory_places_;
  ValueBudget sample_budget_;
  ValueBudget value_budget_;
  ValueBudget label_budget_;
  size_t frames_read_ = 0;
  Memo<uint64_t, StringId> interned_;
  SequenceInterner<uint32_t, pprof::Label> label_sets_;
  std::vector<LabelledKey> labelled_;  // of each of those
  boost::unordered_flat_map<uint64_t, Frame> mapping_frames_;
  boost::unordered_flat_map<uint64_t, std::vector<FrameId>> location_frames_;
  std::vector<FrameId> stack_;
};

}  // namespace

Result<Profile> ReadPprof(std::string_view bytes) {
  try {
    const auto message = pprof::DecodeMessage(bytes);
    PROFD_TRY(message);
    return PprofReader(*message).Read();
  } catch (const protozero::exception&) {
    return Fail("it is neither pprof nor folded stacks, or it is cut short");
  } catch (const std::out_of_range&) {
    return Fail("it is neither pprof nor folded stacks, or part of it is missing");
  }
}

}  // namespace profd
