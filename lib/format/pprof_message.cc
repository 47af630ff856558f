#include "lib/format/pprof_message.h"

#include <initializer_list>
#include <protozero/pbf_reader.hpp>
#include <utility>

#include "lib/format/pprof_schema.h"

namespace profd::pprof {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;

// An entry can be 2 bytes in the file and 50 in memory, so the size of the file is no bound.
constexpr size_t kMostEntries = 8'000'000;

// The reader only asserts that a field has the type that is asked for.
void Expect(const pbf_reader& reader, pbf_wire_type type) {
  if (reader.wire_type() != type) throw protozero::unknown_pbf_wire_type_exception();
}

uint64_t Number(pbf_reader& reader) {
  Expect(reader, pbf_wire_type::varint);
  return reader.get_uint64();
}

std::string_view Bytes(pbf_reader& reader) {
  Expect(reader, pbf_wire_type::length_delimited);
  const auto view = reader.get_view();
  return {view.data(), view.size()};
}

void Append(std::vector<uint64_t>& numbers, uint64_t number) {
  if (numbers.size() == kMostEntries) throw protozero::invalid_length_exception();
  numbers.push_back(number);
}

// A repeated number may be packed or not.
void AppendNumbers(pbf_reader& reader, std::vector<uint64_t>& numbers) {
  if (reader.wire_type() != pbf_wire_type::length_delimited) return Append(numbers, Number(reader));
  for (const uint64_t number : reader.get_packed_uint64()) Append(numbers, number);
}

// Reads the numbers of a message, and lets `other` take the remaining fields or return false.
template <typename Other>
void ReadFields(std::string_view bytes, std::initializer_list<std::pair<Tag, uint64_t*>> numbers, Other other) {
  for (pbf_reader reader(bytes.data(), bytes.size()); reader.next();) {
    const auto* number = std::ranges::find(numbers, reader.tag(), &std::pair<Tag, uint64_t*>::first);
    if (number != numbers.end()) {
      *number->second = Number(reader);
    } else if (!other(reader)) {
      reader.skip();
    }
  }
}

void ReadFields(std::string_view bytes, std::initializer_list<std::pair<Tag, uint64_t*>> numbers) {
  ReadFields(bytes, numbers, [](pbf_reader&) { return false; });
}

ValueType DecodeValueType(std::string_view bytes) {
  ValueType type;
  ReadFields(bytes, {{value_type::kType, &type.type}, {value_type::kUnit, &type.unit}});
  return type;
}

void DecodeMapping(std::string_view bytes, Message& message) {
  uint64_t id = 0;
  Mapping entry;
  ReadFields(bytes, {{mapping::kId, &id},
                     {mapping::kStart, &entry.start},
                     {mapping::kOffset, &entry.offset},
                     {mapping::kFile, &entry.file},
                     {mapping::kBuildId, &entry.build_id}});
  message.mappings[id] = entry;
}

void DecodeFunction(std::string_view bytes, Message& message) {
  uint64_t id = 0;
  Function entry;
  ReadFields(bytes, {{function::kId, &id},
                     {function::kName, &entry.name},
                     {function::kSystemName, &entry.system_name},
                     {function::kFile, &entry.file},
                     {function::kStartLine, &entry.start_line}});
  message.functions[id] = entry;
}

// Gives the number of its lines.
size_t DecodeLocation(std::string_view bytes, Message& message) {
  uint64_t id = 0;
  Location entry;
  ReadFields(bytes, {{location::kId, &id}, {location::kMapping, &entry.mapping}, {location::kAddress, &entry.address}},
             [&](pbf_reader& reader) {
               if (reader.tag() != location::kLine || entry.lines.size() > kMostEntries) return false;
               Line& place = entry.lines.emplace_back();
               ReadFields(Bytes(reader), {{line::kFunction, &place.function}, {line::kLine, &place.line}});
               return true;
             });
  return (message.locations[id] = std::move(entry)).lines.size();
}

// Gives the number of entries that the field added, or 0 for one that is not a table's.
size_t DecodeTableField(pbf_reader& reader, Message& message) {
  switch (reader.tag()) {
    case profile::kSampleType:
      message.sample_types.push_back(DecodeValueType(Bytes(reader)));
      return 1;
    case profile::kSample:
      message.samples.push_back(Bytes(reader));
      return 1;
    case profile::kMapping:
      DecodeMapping(Bytes(reader), message);
      return 1;
    case profile::kLocation:
      return 1 + DecodeLocation(Bytes(reader), message);
    case profile::kFunction:
      DecodeFunction(Bytes(reader), message);
      return 1;
    case profile::kString:
      message.strings.push_back(Bytes(reader));
      return 1;
    case profile::kPeriodType:
      message.period_type = DecodeValueType(Bytes(reader));
      return 1;
    case profile::kEvents:
      message.events = Bytes(reader);
      return 1;
    case profile::kComment:
      AppendNumbers(reader, message.comments);
      return 1;
    default:
      return 0;
  }
}

}  // namespace

Result<Message> DecodeMessage(std::string_view bytes) {
  Message message;
  size_t entries = 0;
  ReadFields(bytes,
             {{profile::kPeriod, &message.period},
              {profile::kTime, &message.time},
              {profile::kDuration, &message.duration},
              {profile::kDefaultSampleType, &message.default_sample_type}},
             [&](pbf_reader& reader) {
               const size_t added = entries > kMostEntries ? 0 : DecodeTableField(reader, message);
               entries += added;
               return added > 0;
             });
  if (entries > kMostEntries) return Fail("it has more than {} samples, places and names", kMostEntries);
  return message;
}

void DecodeSample(std::string_view bytes, SampleMessage& sample) {
  sample.locations.clear();
  sample.values.clear();
  sample.labels.clear();
  ReadFields(bytes, {}, [&](pbf_reader& reader) {
    if (reader.tag() == sample::kLocation) {
      AppendNumbers(reader, sample.locations);
    } else if (reader.tag() == sample::kValue) {
      AppendNumbers(reader, sample.values);
    } else if (reader.tag() == sample::kLabel && sample.labels.size() < kMostEntries) {
      Label& entry = sample.labels.emplace_back();
      ReadFields(Bytes(reader),
                 {{label::kKey, &entry.key}, {label::kText, &entry.text}, {label::kNumber, &entry.number}});
    } else {
      return false;
    }
    return true;
  });
}

}  // namespace profd::pprof
