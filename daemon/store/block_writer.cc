#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <ranges>

#include "daemon/store/block.h"
#include "daemon/store/fields.h"
#include "daemon/store/tables.h"

namespace profd::store {
namespace {

// A choice is stored as its name, or as none if it is unset.
template <typename Owner, size_t N, typename RowAt>
void AddLabels(TableWriter& table, const std::array<Label<Owner>, N>& labels, Dictionary& names, RowAt row_at) {
  for (const Label<Owner>& label : labels) {
    const bool is_choice = label.type == LabelType::kChoice;
    const auto get = [&](size_t row) -> int64_t {
      const int32_t value = label.get(row_at(row));
      if (!is_choice) return value;
      return value == label.unset ? 0 : static_cast<int64_t>(names.Intern(label.choices[value]));
    };
    table.Add(label.name, get, is_choice ? 0 : label.unset);
  }
}

}  // namespace

EncodedWindow BlockWriter::Encode(const Profile& window) {
  EncodedWindow encoded;
  {
    Importer labels(window.names, names_);
    // Threads first, so that the ids of a renamed thread's rows keep their order.
    EncodeThreads(window, labels, encoded.amounts);
    Importer stacks(window.names, stacks_);
    EncodeSamples(window, labels, stacks, encoded.amounts);
    EncodeEvents(window.events, labels, stacks, encoded.amounts);
  }
  EncodeInfo(window.info, encoded.amounts);
  encoded.names = EncodeNewNames();
  encoded.stacks = EncodeNewStacks();
  return encoded;
}

size_t BlockWriter::MemoryBytes() const {
  return names_.MemoryBytes() + stacks_.MemoryBytes() + labels_.MemoryBytes() + keys_.MemoryBytes() +
         stack_by_callers_.bucket_count() * 2 * sizeof(uint32_t);
}

uint32_t BlockWriter::KeyNumber(const SampleKey& key, Importer& labels, Importer& stacks) {
  SampleKey bare = key;
  bare.stack = bare.waker_stack = StackId::kEmpty;
  return keys_.Intern({labels_.Intern(Import(bare, labels)), stacks(key.stack), stacks(key.waker_stack)});
}

void BlockWriter::EncodeSamples(const Profile& window, Importer& labels, Importer& stacks, std::string& part) {
  std::vector<std::pair<uint32_t, const Amount*>> rows;
  for (const auto& [key, amount] : window.samples()) rows.emplace_back(KeyNumber(key, labels, stacks), &amount);
  std::ranges::sort(rows);
  TableWriter table(part, names_, "samples", rows.size());
  table.Add("key", [&](size_t row) { return rows[row].first; });
  for (const auto& field : kAmountFields) {
    table.Add(field.name, [&](size_t row) { return rows[row].second->*field.member; });
  }
}

void BlockWriter::EncodeEvents(const Events& events, Importer& labels, Importer& stacks, std::string& part) {
  std::vector<Event> rows;
  for (const Event& event : events.list()) {
    if (!kept_.Has(event.kind)) continue;
    for (Event row : std::span(&event, 1 + events.DetailsOf(event).size())) {
      row.key = KeyNumber(events.KeyOf(row), labels, stacks);
      row.start = event.start;  // which is then stored as no difference
      rows.push_back(row);
    }
  }
  TableWriter table(part, names_, "events", rows.size());
  ForEachEventField([&](std::string_view name, auto member) {
    // The reader would take one wild value for damage, and give up the rest of the block.
    table.Add(name,
              [&](size_t row) { return std::clamp<int64_t>(NumberOf(rows[row].*member), 0, kEventFieldEnd - 1); });
  });
  table.Add("key", [&](size_t row) { return rows[row].key; });
  table.Add("kind", [&](size_t row) { return names_.Intern(NameOf(rows[row].kind)); });
}

void BlockWriter::EncodeThreads(const Profile& window, Importer& labels, std::string& part) {
  std::vector<std::pair<TaskId, const ThreadTotals*>> rows;
  for (const ThreadRow& row : window.threads()) rows.emplace_back(labels(row.task), &row.totals);
  std::ranges::sort(rows);
  {
    TableWriter table(part, names_, "threads", rows.size());
    table.Add("task", [&](size_t row) { return rows[row].first; });
    ForEachTotal([&](std::string_view name, auto member) {
      table.Add(name, [&](size_t row) { return NumberOf(rows[row].second->*member); });
    });
  }
  std::vector<std::tuple<size_t, StringId, int64_t>> counters;
  for (size_t row = 0; row < rows.size(); ++row) {
    for (const auto& [event, count] : rows[row].second->counters)
      counters.emplace_back(row, names_.Intern(event), count);
  }
  TableWriter table(part, names_, "counters", counters.size());
  table.Add("thread", [&](size_t row) { return std::get<0>(counters[row]); });
  table.Add("event", [&](size_t row) { return std::get<1>(counters[row]); });
  table.Add("count", [&](size_t row) { return std::get<2>(counters[row]); });
}

void BlockWriter::EncodeInfo(const ProfileInfo& info, std::string& part) {
  const auto add_ranges = [](TableWriter& table, std::span<const TimeRange> ranges) {
    table.Add("start", [&](size_t row) { return NumberOf(ranges[row].start); });
    table.Add("end", [&](size_t row) { return NumberOf(ranges[row].end); });
  };
  {
    TableWriter table(part, names_, "window", 1);
    add_ranges(table, {&info.range, 1});
    ForEachFigure(
        [&](std::string_view name, auto member) { table.Add(name, [&](size_t) { return NumberOf(info.*member); }); });
    if (info.measure != Measure{}) {
      table.Add("measure", [&](size_t) { return names_.Intern(info.measure.name); }, -1);
      table.Add("unit", [&](size_t) { return names_.Intern(info.measure.unit); }, -1);
    }
  }
  {
    TableWriter table(part, names_, "gaps", info.gaps.size());
    add_ranges(table, info.gaps);
  }
  std::vector<size_t> types;
  for (size_t type = 0; type < info.grain.size(); ++type) {
    if (info.grain[type] != 0) types.push_back(type);
  }
  TableWriter table(part, names_, "grains", types.size());
  table.Add("type", [&](size_t row) { return names_.Intern(kSampleTypes[types[row]].name); });
  table.Add("grain", [&](size_t row) { return info.grain[types[row]]; });
}

std::string BlockWriter::EncodeNewNames() {
  std::string part;
  {
    const size_t first = std::exchange(written_.tasks, names_.task_count());
    TableWriter table(part, names_, "tasks", written_.tasks - first);
    AddLabels(table, kTaskLabels, names_, [&](size_t row) { return names_[static_cast<TaskId>(first + row)]; });
  }
  {
    const size_t first = std::exchange(written_.labels, labels_.size());
    TableWriter table(part, names_, "labels", written_.labels - first);
    for (const auto& field : kTaskFields) {
      table.Add(field.name, [&](size_t row) { return labels_[first + row].*field.member; });
    }
    table.Add("type", [&](size_t row) { return names_.Intern(NameOf(labels_[first + row].type)); });
    AddLabels(table, kSampleLabels, names_, [&](size_t row) { return labels_[first + row]; });
  }
  {
    const size_t first = std::exchange(written_.keys, keys_.size());
    TableWriter table(part, names_, "keys", written_.keys - first);
    table.Add("stack", [&](size_t row) { return keys_[first + row].stack; });
    table.Add("labels", [&](size_t row) { return keys_[first + row].labels; }, -1);
    table.Add("waker_stack", [&](size_t row) { return keys_[first + row].waker_stack; });
  }
  WriteNewStrings(part, names_, written_.names);
  return part;
}

// A stack is the outermost frames of an earlier one, and then a few of its own.
std::string BlockWriter::EncodeNewStacks() {
  std::string part;
  {
    const size_t first = std::exchange(written_.frames, stacks_.frame_count());
    TableWriter table(part, stacks_, "frames", written_.frames - first);
    AddLabels(table, kFrameFields, stacks_, [&](size_t row) { return stacks_[static_cast<FrameId>(first + row)]; });
  }
  std::vector<uint32_t> numbers;
  for (; written_.stacks < stacks_.stack_count(); ++written_.stacks) {
    const auto id = static_cast<StackId>(written_.stacks);
    const std::span<const FrameId> frames = stacks_[id];
    StackId base = StackId::kEmpty;
    size_t hash = 0;
    for (const FrameId frame : std::views::reverse(frames)) {
      boost::hash_combine(hash, Index(frame));
      const auto [entry, added] = stack_by_callers_.try_emplace(static_cast<uint32_t>(hash), id);
      if (entry->second != id) base = entry->second;
    }
    const std::span<const FrameId> earlier = stacks_[base];
    const auto own = std::mismatch(frames.rbegin(), frames.rend(), earlier.rbegin(), earlier.rend()).first;
    numbers.push_back(Index(base));
    numbers.push_back(own - frames.rbegin());
    numbers.push_back(frames.rend() - own);
    std::transform(own, frames.rend(), std::back_inserter(numbers), Index<FrameId>);
  }
  WriteList(part, stacks_, "stacks", numbers);
  WriteNewStrings(part, stacks_, written_.stack_names);
  return part;
}

}  // namespace profd::store
