#include <algorithm>
#include <cmath>

#include "daemon/store/block.h"
#include "daemon/store/fields.h"
#include "daemon/store/version1.h"
#include "profd/base/file.h"

namespace profd::store {
namespace {

// Far above any block that is written: stacks that extend each other could otherwise claim any amount.
constexpr size_t kMaxStackFrames = 256 * kMiB;
constexpr double kMaxMagnitude = 9e18;

template <typename Id = size_t>
Id Below(size_t count, int64_t value) {
  if (static_cast<size_t>(value) >= count) Require(false, "it refers to a name that it does not have");
  return static_cast<Id>(value);
}

// One that is not there has no rows.
Table& Named(std::vector<Table>& tables, std::string_view name) {
  thread_local Table none;
  const auto found = std::ranges::find(tables, name, &Table::name);
  return found == tables.end() ? none : *found;
}

// Calls `set` with each row and its value, if the table has the column.
template <typename Set>
void ForEachValue(Table& table, std::string_view column, Set set) {
  const std::vector<int64_t> values = table.Take(column);
  for (size_t row = 0; row < values.size(); ++row) set(row, values[row]);
}

template <typename Row>
std::span<Row> Extend(std::vector<Row>& rows, size_t count) {
  rows.resize(rows.size() + count);
  return std::span(rows).last(count);
}

std::vector<TimeRange> ReadRanges(Table& table) {
  std::vector<TimeRange> ranges(table.rows);
  ForEachValue(table, "start", [&](size_t row, int64_t value) { ranges[row].start = WallTime(Duration(value)); });
  ForEachValue(table, "end", [&](size_t row, int64_t value) { ranges[row].end = WallTime(Duration(value)); });
  return ranges;
}

}  // namespace

Result<DecodedWindow> BlockReader::Read(const EncodedWindow& window) try {
  const bool old = version_ == 1;
  if (with_stacks_ && !old) {
    AddStrings(window.stacks, stack_strings_);
    std::vector<Table> tables = TablesOf(window.stacks, stack_strings_);
    ReadStacks(tables, stack_strings_);
    NoteSkipped(tables);
  }
  AddStrings(window.names, strings_);
  std::vector<Table> tables = old ? ReadVersion1Names(window.names) : TablesOf(window.names, strings_);
  if (with_stacks_ && old) ReadStacks(tables, strings_);
  ReadNames(tables);
  NoteSkipped(tables);

  DecodedWindow decoded;
  tables = old ? ReadVersion1Amounts(window.amounts) : TablesOf(window.amounts, strings_);
  if (with_samples_) ReadSamples(Named(tables, "samples"), decoded);
  if (with_samples_) ReadThreads(Named(tables, "threads"), Named(tables, "counters"), decoded);
  ReadEvents(Named(tables, "events"), decoded);
  ReadInfo(tables, decoded.info);
  NoteSkipped(tables);
  return decoded;
} catch (const std::exception& error) {
  return FailWith(EBADMSG, "a window cannot be decoded: {}", error.what());
}

void BlockReader::AddStrings(std::string_view part, Strings& strings) {
  ForEachString(part, [&](std::string_view text) {
    strings.push_back(static_cast<StringId>(names_.strings.size()));
    names_.strings.Add(text);
  });
}

std::vector<Table> BlockReader::TablesOf(std::string_view part, const Strings& strings) const {
  return ReadTables(part, [&](int64_t number) { return names_[strings[Below(strings.size(), number)]]; });
}

std::string_view BlockReader::Text(const Strings& strings, const Table& table, std::string_view column,
                                   int64_t value) const {
  const auto choices = std::ranges::find(table.columns, column, &Column::name)->choices;
  return choices.empty() ? names_[strings[Below(strings.size(), value)]] : choices[Below(choices.size(), value)];
}

template <typename Owner, size_t N>
void BlockReader::ReadLabels(Table& table, const std::array<Label<Owner>, N>& labels, const Strings& strings,
                             std::span<Owner> rows) {
  for (const Label<Owner>& label : labels) {
    boost::unordered_flat_map<int64_t, int32_t> choices;
    const auto choice_of = [&](int64_t value) {
      const auto [entry, added] = choices.try_emplace(value, label.unset);
      if (const std::string_view name = added ? Text(strings, table, label.name, value) : ""; !name.empty()) {
        entry->second = label.ChoiceNamed(name);
        skipped_ |= label.choices[entry->second] != name;
      }
      return entry->second;
    };
    ForEachValue(table, label.name, [&](size_t row, int64_t value) {
      if (label.type == LabelType::kText) return label.SetText(rows[row], strings[Below(strings.size(), value)]);
      label.set(rows[row], label.type == LabelType::kChoice ? choice_of(value) : static_cast<int32_t>(value));
    });
  }
}

void BlockReader::NoteSkipped(const std::vector<Table>& tables) {
  for (const Table& table : tables) skipped_ |= !std::ranges::all_of(table.columns, &Column::taken);
}

int64_t BlockReader::Count(int64_t value) {
  magnitude_ += std::abs(static_cast<double>(value));
  if (magnitude_ >= kMaxMagnitude) Require(false, "its amounts are too large");
  return value;
}

void BlockReader::ReadStacks(std::vector<Table>& tables, const Strings& strings) {
  Table& new_frames = Named(tables, "frames");
  ReadLabels(new_frames, kFrameFields, strings, Extend(names_.frames, new_frames.rows));

  const std::vector<int64_t> numbers = Named(tables, "stacks").Take("numbers");
  std::vector<FrameId> frames;
  for (std::span rest(numbers); !rest.empty();) {
    Require(rest.size() >= 3, "a stack is cut short");
    const std::span<const FrameId> base = names_[Below<StackId>(names_.stacks.size(), rest[0])];
    const std::span<const FrameId> callers = base.last(Below(base.size() + 1, rest[1]));
    const std::span own = rest.subspan(3, Below(rest.size() - 2, rest[2]));
    frames.resize(own.size());
    std::ranges::transform(own, frames.rbegin(), [&](int64_t id) { return Below<FrameId>(names_.frames.size(), id); });
    frames.insert(frames.end(), callers.begin(), callers.end());
    names_.stacks.Add(frames);
    Require(names_.stacks.item_count() < kMaxStackFrames, "its stacks are too large");
    rest = rest.subspan(3 + own.size());
  }
}

void BlockReader::ReadNames(std::vector<Table>& tables) {
  Table& tasks = Named(tables, "tasks");
  ReadLabels(tasks, kTaskLabels, strings_, Extend(names_.tasks, tasks.rows));
  ReadLabelSets(Named(tables, "labels"));
  ReadKeys(Named(tables, "keys"));
}

void BlockReader::ReadLabelSets(Table& table) {
  const size_t first = labels_.size();
  const std::span<SampleKey> rows = Extend(labels_, table.rows);
  of_unknown_type_.resize(labels_.size());
  for (const auto& field : kTaskFields) {
    ForEachValue(table, field.name, [&](size_t row, int64_t value) {
      rows[row].*field.member = Below<TaskId>(names_.tasks.size(), value);
    });
  }
  ForEachValue(table, "type", [&](size_t row, int64_t value) {
    const std::optional<SampleType> type = EnumNamed<SampleType>(Text(strings_, table, "type", value));
    rows[row].type = type.value_or(SampleType{});
    of_unknown_type_[first + row] = !type;
    skipped_ |= !type;
  });
  ReadLabels(table, kSampleLabels, strings_, rows);
}

void BlockReader::ReadKeys(Table& table) {
  const size_t first = keys_.size();
  const std::span<StoredKey> rows = Extend(keys_, table.rows);
  for (size_t row = 0; row < rows.size() && version_ == 1; ++row) rows[row].labels = first + row;
  ForEachValue(table, "labels",
               [&](size_t row, int64_t value) { rows[row].labels = Below<uint32_t>(labels_.size(), value); });
  if (!with_stacks_) return;
  const auto stack = [&](int64_t value) { return Below<StackId>(names_.stacks.size(), value); };
  ForEachValue(table, "stack", [&](size_t row, int64_t value) { rows[row].stack = stack(value); });
  ForEachValue(table, "waker_stack", [&](size_t row, int64_t value) { rows[row].waker_stack = stack(value); });
}

void BlockReader::ReadSamples(Table& table, DecodedWindow& window) {
  window.keys.resize(table.rows);
  window.amounts.resize(table.rows);
  ForEachValue(table, "key", [&](size_t row, int64_t key) { window.keys[row] = Below<uint32_t>(keys_.size(), key); });
  for (const auto& field : kAmountFields) {
    ForEachValue(table, field.name,
                 [&](size_t row, int64_t value) { window.amounts[row].*field.member = Count(value); });
  }
}

void BlockReader::ReadThreads(Table& table, Table& counters, DecodedWindow& window) {
  std::vector<ThreadRow>& rows = window.threads;
  rows.resize(table.rows);
  ForEachValue(table, "task", [&](size_t row, int64_t id) { rows[row].task = Below<TaskId>(names_.tasks.size(), id); });
  ForEachTotal([&]<typename Value>(std::string_view name, Value ThreadTotals::* member) {
    ForEachValue(table, name, [&](size_t row, int64_t value) { rows[row].totals.*member = Value(Count(value)); });
  });
  const std::vector<int64_t> events = counters.Take("event");
  const std::vector<int64_t> counts = counters.Take("count");
  ForEachValue(counters, "thread", [&](size_t row, int64_t thread) {
    const std::string event(events.empty() ? "" : Text(strings_, counters, "event", events[row]));
    rows[Below(rows.size(), thread)].totals.counters[event] = counts.empty() ? 0 : Count(counts[row]);
  });
}

void BlockReader::ReadEvents(Table& table, DecodedWindow& window) {
  std::vector<Event> rows(table.rows);
  ForEachEventField([&]<typename Value>(std::string_view name, Value Event::* member) {
    ForEachValue(table, name, [&](size_t row, int64_t value) {
      Below(kEventFieldEnd, value);
      if constexpr (std::is_same_v<Value, WallTime>) {
        rows[row].*member = WallTime(Duration(value));
      } else {
        rows[row].*member = static_cast<Value>(value);
      }
    });
  });
  ForEachValue(table, "key", [&](size_t row, int64_t key) { rows[row].key = Below<uint32_t>(keys_.size(), key); });
  bool known = false;  // the event that the next details are of
  ForEachValue(table, "kind", [&](size_t row, int64_t name) {
    const std::optional<EventKind> kind = EnumNamed<EventKind>(Text(strings_, table, "kind", name));
    const bool readable = kind && !of_unknown_type_[keys_[rows[row].key].labels];
    if (kind != EventKind::kDetail) known = readable;
    skipped_ |= !readable;
    if (known && readable) window.events.emplace_back(rows[row]).kind = *kind;
  });
}

void BlockReader::ReadInfo(std::vector<Table>& tables, ProfileInfo& info) {
  Table& window = Named(tables, "window");
  for (const TimeRange& range : ReadRanges(window)) info.range = range;
  ForEachFigure([&]<typename Value>(std::string_view name, Value ProfileInfo::* member) {
    ForEachValue(window, name, [&](size_t, int64_t value) { info.*member = static_cast<Value>(Count(value)); });
  });
  ForEachValue(window, "measure",
               [&](size_t, int64_t id) { info.measure.name = Text(strings_, window, "measure", id); });
  ForEachValue(window, "unit", [&](size_t, int64_t id) { info.measure.unit = Text(strings_, window, "unit", id); });
  info.gaps = ReadRanges(Named(tables, "gaps"));

  Table& grains = Named(tables, "grains");
  const std::vector<int64_t> values = grains.Take("grain");
  ForEachValue(grains, "type", [&](size_t row, int64_t name) {
    const std::optional<SampleType> type = EnumNamed<SampleType>(Text(strings_, grains, "type", name));
    if (type && !values.empty()) info.grain[Index(*type)] = values[row];
  });
}

SampleKey BlockReader::KeyOf(const StoredKey& stored) const {
  SampleKey key = labels_[stored.labels];
  key.stack = stored.stack;
  key.waker_stack = stored.waker_stack;
  return key;
}

void BlockReader::AddToSum(const DecodedWindow& window, EventKinds events) {
  bool wanted = false;
  for (const Event& event : window.events) {
    if (event.kind != EventKind::kDetail) wanted = events.Has(event.kind);
    if (wanted) sum_.events.Add(event, KeyOf(keys_[event.key]));
  }
  MergeInfo(sum_.info, window.info);
  for (const uint32_t place : std::exchange(sum_.gauges, {})) sum_.amounts[place] = {};
  if (with_samples_) sum_.amounts.resize(with_stacks_ ? keys_.size() : labels_.size());
  for (size_t row = 0; row < window.keys.size(); ++row) {
    const uint32_t labels = keys_[window.keys[row]].labels;
    const uint32_t place = with_stacks_ ? window.keys[row] : labels;
    sum_.amounts[place] += window.amounts[row];
    if (IsGauge(labels_[labels].type)) sum_.gauges.push_back(place);
  }
  sum_.rows.resize(names_.tasks.size());
  sum_.threads.reserve(window.threads.size());
  for (const ThreadRow& row : window.threads) {
    size_t& place = sum_.rows[Index(row.task)];
    if (place == 0) {
      sum_.threads.push_back({row.task});
      place = sum_.threads.size();
    }
    sum_.threads[place - 1].totals += row.totals;
  }
}

void BlockReader::NarrowSum(const std::function<void(Profile&)>& select_threads) {
  std::vector<ThreadRow> rows(names_.tasks.size());
  for (size_t task = 0; task < rows.size(); ++task) rows[task].task = static_cast<TaskId>(task);
  Profile tasks;
  AddReduced({ProfileInfo(), names_, {}, rows, Events()}, {}, tasks);
  if (tasks.names.task_count() != rows.size()) return;  // some are equal, so their ids have changed
  select_threads(tasks);
  std::vector<bool> wanted(rows.size());
  for (const ThreadRow& row : tasks.threads()) wanted[Index(row.task)] = true;
  for (uint32_t place = 0; place < sum_.amounts.size(); ++place) {
    const SampleKey& key = labels_[with_stacks_ ? keys_[place].labels : place];
    const bool is_own = key.task != TaskId::kNone && key.cause_kind == CauseKind::kNone &&
                        names_[key.task].kind != TaskKind::kKernelThread;
    if (is_own && !wanted[Index(key.task)]) sum_.amounts[place] = {};
  }
}

void BlockReader::MoveSumTo(Profile& to, const Reduction& reduction, SampleTypes types) {
  std::vector<Sample> samples;
  samples.reserve(sum_.amounts.size());
  for (uint32_t place = 0; place < sum_.amounts.size(); ++place) {
    if (sum_.amounts[place] == Amount{}) continue;
    const StoredKey stored = with_stacks_ ? keys_[place] : StoredKey{place};
    if (of_unknown_type_[stored.labels] || !types[Index(labels_[stored.labels].type)]) continue;
    samples.push_back({KeyOf(stored), sum_.amounts[place]});
  }
  sum_.amounts = std::vector<Amount>();
  AddReduced({sum_.info, names_, samples, sum_.threads, sum_.events}, reduction, to);
  sum_ = {};
}

}  // namespace profd::store
