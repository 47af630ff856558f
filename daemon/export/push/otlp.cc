#include <boost/unordered/unordered_flat_map.hpp>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <span>
#include <vector>

#include "daemon/export/push/otlp_schema.h"
#include "daemon/export/push/protocols.h"
#include "profd/base/memo.h"
#include "profd/base/random_seed.h"
#include "profd/base/text.h"
#include "profd/format/gzip.h"
#include "profd/format/pprof.h"

namespace profd::push {
namespace {

using protozero::pbf_writer;

// A label's name in OpenTelemetry's semantic conventions, where they have one.
std::string AttributeName(const std::string& label, bool in_pod) {
  static const Labels kNames = {{"service_name", "service.name"},    {"instance", "host.name"},
                                {"container", "container.id"},       {"image", "container.image.name"},
                                {"pod_uid", "k8s.pod.uid"},          {"pod_name", "k8s.pod.name"},
                                {"namespace", "k8s.namespace.name"}, {"unit", "systemd.unit.name"}};
  if (label == "container_name") return in_pod ? "k8s.container.name" : "container.name";
  const auto found = kNames.find(label);
  return found == kNames.end() ? "profd." + label : found->second;
}

void WriteResource(pbf_writer resource, const Labels& own, Labels attributes) {
  if (auto host = attributes.extract("instance"))
    attributes.try_emplace(AttributeName(host.key(), false), host.mapped());
  for (const auto& [label, value] : own) attributes.try_emplace(AttributeName(label, own.contains("pod_uid")), value);

  // The conventions split an image's tag from its name. A colon before the last slash is the registry's port.
  std::string tag;
  if (const auto image = attributes.find("container.image.name"); image != attributes.end()) {
    const std::string name = image->second.substr(0, image->second.find('@'));
    const size_t colon = name.find(':', name.rfind('/') + 1);
    if (colon != std::string::npos) tag = name.substr(colon + 1);
    image->second = name.substr(0, colon);
  }
  for (const auto& [key, text] : attributes) {
    pbf_writer attribute(resource, otlp::resource::kAttribute);
    attribute.add_string(otlp::key_value::kKey, key);
    pbf_writer(attribute, otlp::key_value::kValue).add_string(otlp::any_value::kString, text);
  }
  if (tag.empty()) return;
  pbf_writer attribute(resource, otlp::resource::kAttribute);
  attribute.add_string(otlp::key_value::kKey, "container.image.tags");
  pbf_writer value(attribute, otlp::key_value::kValue);
  pbf_writer tags(value, otlp::any_value::kArray);
  pbf_writer(tags, otlp::array_value::kValue).add_string(otlp::any_value::kString, tag);
}

// A ProfilesDictionary. Each table holds an entry once, and starts with an empty one.
class Tables {
 public:
  explicit Tables(const Dictionary& names) : names_(names) {
    namespace in = otlp::dictionary;
    for (const otlp::Tag table :
         {in::kMapping, in::kLocation, in::kFunction, in::kString, in::kAttribute, in::kStack}) {
      Add(table, "");
    }
    AddMessage(in::kLink, [](pbf_writer& link) {
      link.add_bytes(otlp::link::kTraceId, std::string(16, '\0'));
      link.add_bytes(otlp::link::kSpanId, std::string(8, '\0'));
    });
  }

  int32_t Text(std::string_view text) { return Add(otlp::dictionary::kString, ValidUtf8(text)); }

  int32_t Attribute(std::string_view key, std::string_view value) {
    return AddMessage(otlp::dictionary::kAttribute, [&](pbf_writer& attribute) {
      attribute.add_int32(otlp::key_value::kKey, Text(key));
      pbf_writer(attribute, otlp::key_value::kValue).add_string(otlp::any_value::kString, ValidUtf8(value));
    });
  }

  int32_t Stack(StackId id) {
    return AddMessage(otlp::dictionary::kStack, [&](pbf_writer& stack) {
      protozero::packed_field_int32 locations(stack, otlp::stack::kLocations);
      ForEachLocation(names_, id, [&](std::span<const FrameId> frames) {
        locations.add_element(frames.size() == 1 ? lone_locations_.Get(frames[0], [&] { return Location(frames); })
                                                 : Location(frames));
      });
    });
  }

  const std::string& bytes() const { return bytes_; }

 private:
  int32_t Add(otlp::Tag table, const std::string& entry) {
    auto& places = places_[table];
    const auto [place, added] = places.try_emplace(entry, places.size());
    if (added) pbf_writer(bytes_).add_bytes(table, entry);
    return place->second;
  }

  int32_t AddMessage(otlp::Tag table, const auto& write) {
    std::string entry;
    pbf_writer message(entry);
    write(message);
    return Add(table, entry);
  }

  // OTLP allows no mapping without a build ID.
  int32_t Mapping(const Frame& frame) {
    if (frame.build_id == StringId::kEmpty) return 0;
    return AddMessage(otlp::dictionary::kMapping, [&](pbf_writer& mapping) {
      mapping.add_int32(otlp::mapping::kFile, Text(names_[frame.module]));
      protozero::packed_field_int32(mapping, otlp::mapping::kAttributes)
          .add_element(Attribute("process.executable.build_id.gnu", names_[frame.build_id]));
    });
  }

  int32_t Function(FrameId id) {
    return functions_.Get(id, [&] {
      const Frame frame = names_[id];
      return AddMessage(otlp::dictionary::kFunction, [&](pbf_writer& function) {
        function.add_int32(otlp::function::kName, Text(names_[frame.function]));
        if (frame.file != StringId::kEmpty) function.add_int32(otlp::function::kFile, Text(names_[frame.file]));
        if (frame.start_line != 0) function.add_int64(otlp::function::kStartLine, frame.start_line);
      });
    });
  }

  int32_t Location(std::span<const FrameId> frames) {
    const Frame outer = names_[frames.back()];
    return AddMessage(otlp::dictionary::kLocation, [&](pbf_writer& location) {
      location.add_int32(otlp::location::kMapping, Mapping(outer));
      for (const FrameId frame : frames) {
        pbf_writer line(location, otlp::location::kLine);
        line.add_int32(otlp::line::kFunction, Function(frame));
        if (names_[frame].line != 0) line.add_int64(otlp::line::kLine, names_[frame].line);
      }
      if (outer.kind != FrameKind::kUser && outer.kind != FrameKind::kKernel) return;
      protozero::packed_field_int32(location, otlp::location::kAttributes)
          .add_element(Attribute("profile.frame.type", outer.kind == FrameKind::kKernel ? "kernel" : "native"));
    });
  }

  const Dictionary& names_;
  std::string bytes_;
  std::map<otlp::Tag, boost::unordered_flat_map<std::string, int32_t>> places_;
  Memo<FrameId, int32_t> functions_;
  Memo<FrameId, int32_t> lone_locations_;
};

std::string RandomId() {
  const std::array words = {RandomSeed(), RandomSeed()};
  return {reinterpret_cast<const char*>(words.data()), sizeof(words)};
}

void WriteProfile(pbf_writer out, const Profile& profile, TypeChoice type, Tables& tables) {
  const auto write_type = [&](otlp::Tag tag, std::string_view name, std::string_view unit) {
    pbf_writer message(out, tag);
    message.add_int32(otlp::value_type::kType, tables.Text(name));
    message.add_int32(otlp::value_type::kUnit, tables.Text(unit));
  };
  if (type == TypeChoice::kCpu) {
    write_type(otlp::profile::kSampleType, "cpu", kNanoseconds);
    write_type(otlp::profile::kPeriodType, "cpu", kNanoseconds);
    out.add_int64(otlp::profile::kPeriod, profile.info.period);
  } else if (type == TypeChoice::kOffCpu) {
    write_type(otlp::profile::kSampleType, "off_cpu", kNanoseconds);  // Pyroscope knows it by having no period
  } else {
    write_type(otlp::profile::kSampleType, "inuse_space", "bytes");
    write_type(otlp::profile::kPeriodType, "space", "bytes");
    out.add_int64(otlp::profile::kPeriod, 1);
  }
  out.add_fixed64(otlp::profile::kTime, profile.info.range.start.time_since_epoch().count());
  if (type != TypeChoice::kMemory) out.add_uint64(otlp::profile::kDuration, profile.info.observed.count());
  out.add_bytes(otlp::profile::kId, RandomId());
  for (const auto& [key, amount] : profile.samples()) {
    pbf_writer sample(out, otlp::profile::kSample);
    sample.add_int32(otlp::sample::kStack, tables.Stack(key.stack));
    if (IsWait(key.type)) {
      protozero::packed_field_int32(sample, otlp::sample::kAttributes)
          .add_element(tables.Attribute("type", NameOf(key.type)));
    }
    protozero::packed_field_int64(sample, otlp::sample::kValues).add_element(amount.value);
  }
}

void WriteScope(pbf_writer scope) {
  scope.add_string(otlp::scope::kName, "profd");
  scope.add_string(otlp::scope::kVersion, PROFD_VERSION);
}

Encoded EncodeExportRequest(const Profile& profile, const Series& series, Labels configured) {
  Tables tables(profile.names);
  std::string bytes;
  pbf_writer request(bytes);
  {
    pbf_writer of_resource(request, otlp::request::kResourceProfiles);
    WriteResource({of_resource, otlp::resource_profiles::kResource}, series.labels, std::move(configured));
    pbf_writer of_scope(of_resource, otlp::resource_profiles::kScopeProfiles);
    WriteScope({of_scope, otlp::scope_profiles::kScope});
    WriteProfile({of_scope, otlp::scope_profiles::kProfile}, profile, series.type, tables);
  }
  request.add_message(otlp::request::kDictionary, tables.bytes());
  return {Gzip(bytes), bytes.size()};
}

Result<> CheckExportResponse(std::string_view body) {
  using protozero::pbf_wire_type;
  int64_t rejected = 0;
  std::string why;
  try {
    protozero::pbf_reader response(body.data(), body.size());
    if (!response.next(otlp::response::kPartialSuccess, pbf_wire_type::length_delimited)) return {};
    const protozero::pbf_reader partial = response.get_message();
    if (auto field = partial; field.next(otlp::partial_success::kRejected, pbf_wire_type::varint)) {
      rejected = field.get_int64();
    }
    if (auto field = partial; field.next(otlp::partial_success::kMessage, pbf_wire_type::length_delimited)) {
      why = field.get_string();
    }
  } catch (const protozero::exception&) {
    why = "its reason cannot be read";
  }
  if (rejected == 0) return {};
  return Fail("{}", why);
}

}  // namespace

const Wire kOtlpWire = {.path = "/v1development/profiles",
                        .headers = {"Content-Type: application/x-protobuf", "Content-Encoding: gzip"},
                        .encode = EncodeExportRequest,
                        .check_answer = CheckExportResponse};

}  // namespace profd::push
