#include "lib/format/recorded_events.h"

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <stdexcept>

#include "lib/format/pprof_schema.h"
#include "lib/format/value_budget.h"

namespace profd::recording {
namespace {

constexpr size_t kMostEvents = 20'000'000;
constexpr int64_t kOngoing = 1, kBeganEarlier = 2;

// Leaves room to add a start and a length.
int64_t InRange(int64_t number) {
  if (number < 0 || number >= int64_t{1} << 62U) throw std::out_of_range("an event's number");
  return number;
}

}  // namespace

std::string WriteEvents(const Events& events, const std::function<uint32_t(const Event&)>& sample_of) {
  std::string bytes;
  protozero::pbf_writer message(bytes);
  for (const std::string_view name : kEnumNames<EventKind>) {
    message.add_string(pprof::events::kKindName, name.data(), name.size());
  }
  const auto add_column = [&](pprof::Tag tag, auto&& get) {
    protozero::packed_field_sint64 column(message, tag);
    for (const Event& event : events.entries()) column.add_element(static_cast<int64_t>(get(event)));
  };
  add_column(pprof::events::kKind, [](const Event& event) { return event.kind; });
  add_column(pprof::events::kSample, sample_of);
  add_column(pprof::events::kStart, [previous = WallTime()](const Event& event) mutable {
    return event.kind == EventKind::kDetail ? 0 : (event.start - std::exchange(previous, event.start)).count();
  });
  add_column(pprof::events::kLength, [](const Event& event) { return event.length.count(); });
  add_column(pprof::events::kValue, [](const Event& event) { return event.value; });
  add_column(pprof::events::kFlags, [](const Event& event) {
    return (event.ongoing ? kOngoing : 0) | (event.began_earlier ? kBeganEarlier : 0);
  });
  return bytes;
}

Result<Events> ReadEvents(std::string_view bytes, const std::vector<SampleKey>& keys) {
  std::vector<std::optional<EventKind>> kinds;
  std::array<protozero::iterator_range<protozero::pbf_reader::const_sint64_iterator>, pprof::events::kFlags + 1>
      columns;
  for (protozero::pbf_reader message(bytes.data(), bytes.size()); message.next();) {
    if (message.wire_type() != protozero::pbf_wire_type::length_delimited || message.tag() >= columns.size()) {
      message.skip();
    } else if (const pprof::Tag tag = message.tag(); tag != pprof::events::kKindName) {
      columns[tag] = message.get_packed_sint64();  // which clears the reader's tag in a debug build
    } else {
      kinds.push_back(EnumNamed<EventKind>(message.get_string()));
    }
  }
  if (columns[pprof::events::kKind].size() > kMostEvents) return Fail("it has more than {} events", kMostEvents);
  const auto next = [&](pprof::Tag tag) {
    if (columns[tag].empty()) throw std::out_of_range("a column of events is short");
    const int64_t number = columns[tag].front();
    columns[tag].drop_front();
    return number;
  };
  Events events;
  ValueBudget lengths;
  ValueBudget values;
  int64_t start = 0;
  bool known = false;  // the event that the next details are of
  while (!columns[pprof::events::kKind].empty()) {
    const std::optional<EventKind> kind = kinds.at(next(pprof::events::kKind));
    const SampleKey& key = keys.at(next(pprof::events::kSample));
    start = InRange(static_cast<int64_t>(static_cast<uint64_t>(start) + next(pprof::events::kStart)));
    const int64_t flags = next(pprof::events::kFlags);
    const Event event{.start = WallTime(Duration(start)),
                      .length = Duration(InRange(next(pprof::events::kLength))),
                      .value = InRange(next(pprof::events::kValue)),
                      .kind = kind.value_or(EventKind{}),
                      .ongoing = (flags & kOngoing) != 0,
                      .began_earlier = (flags & kBeganEarlier) != 0};
    PROFD_TRY(lengths.Spend(event.length.count()));
    if (kind != EventKind::kStall) PROFD_TRY(values.Spend(event.value));
    if (kind != EventKind::kDetail) known = kind.has_value();
    if (known) events.Add(event, key);
  }
  return events;
}

}  // namespace profd::recording
