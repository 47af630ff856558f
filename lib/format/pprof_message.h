#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <string_view>
#include <vector>

#include "profd/base/result.h"

// The messages of profile.proto, decoded but not yet interpreted. Text is an index into `strings`.
namespace profd::pprof {

struct ValueType {
  uint64_t type = 0;
  uint64_t unit = 0;
};

struct Mapping {
  uint64_t start = 0;
  uint64_t offset = 0;
  uint64_t file = 0;
  uint64_t build_id = 0;
};

struct Function {
  uint64_t name = 0;
  uint64_t system_name = 0;
  uint64_t file = 0;
  uint64_t start_line = 0;
};

struct Line {
  uint64_t function = 0;
  uint64_t line = 0;
};

struct Location {
  uint64_t mapping = 0;
  uint64_t address = 0;
  std::vector<Line> lines;
};

struct Label {
  uint64_t key = 0;
  uint64_t text = 0;
  uint64_t number = 0;
  bool operator==(const Label&) const = default;
};

struct SampleMessage {
  std::vector<uint64_t> locations;
  std::vector<uint64_t> values;
  std::vector<Label> labels;
};

// It refers to the bytes that it was decoded from.
struct Message {
  std::vector<std::string_view> strings;
  std::vector<ValueType> sample_types;
  std::vector<std::string_view> samples;  // still encoded
  boost::unordered_flat_map<uint64_t, Mapping> mappings;
  boost::unordered_flat_map<uint64_t, Function> functions;
  boost::unordered_flat_map<uint64_t, Location> locations;
  std::vector<uint64_t> comments;
  std::string_view events;  // still encoded
  ValueType period_type;
  uint64_t period = 0;
  uint64_t time = 0;
  uint64_t duration = 0;
  uint64_t default_sample_type = 0;
};

// Both throw protozero::exception for bytes that are not such a message.
Result<Message> DecodeMessage(std::string_view bytes);
void DecodeSample(std::string_view bytes, SampleMessage& sample);

}  // namespace profd::pprof
