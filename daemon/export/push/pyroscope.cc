#include <protozero/pbf_writer.hpp>

#include "daemon/export/push/protocols.h"
#include "profd/format/gzip.h"
#include "profd/format/pprof.h"

namespace profd::push {
namespace {

// Field numbers of push.v1.PushRequest and the messages in it.
constexpr protozero::pbf_tag_type kRequestSeries = 1;
constexpr protozero::pbf_tag_type kSeriesLabels = 1;
constexpr protozero::pbf_tag_type kSeriesSamples = 2;
constexpr protozero::pbf_tag_type kLabelName = 1;
constexpr protozero::pbf_tag_type kLabelValue = 2;
constexpr protozero::pbf_tag_type kSampleProfile = 1;

// Grafana's Profiles Drilldown knows the units of Golang's profiles alone.
std::string_view ProfileName(TypeChoice type) {
  if (type == TypeChoice::kCpu) return "process_cpu";
  return type == TypeChoice::kMemory ? "memory" : "block";
}

Encoded EncodePushRequest(const Profile& profile, const Series& series, Labels labels) {
  labels.insert(series.labels.begin(), series.labels.end());
  labels["__name__"] = ProfileName(series.type);
  const std::string pprof =
      WritePprof(profile, {.type = series.type, .thread_totals = false, .gzip = false, .well_known_types = true});
  std::string body;
  {
    protozero::pbf_writer request(body);
    protozero::pbf_writer message(request, kRequestSeries);
    for (const auto& [name, value] : labels) {
      protozero::pbf_writer label(message, kSeriesLabels);
      label.add_string(kLabelName, name);
      label.add_string(kLabelValue, value);
    }
    protozero::pbf_writer(message, kSeriesSamples).add_bytes(kSampleProfile, Gzip(pprof));
  }
  return {std::move(body), pprof.size()};
}

}  // namespace

const Wire kPyroscopeWire = {.path = "/push.v1.PusherService/Push",
                             .headers = {"Content-Type: application/proto", "Connect-Protocol-Version: 1"},
                             .encode = EncodePushRequest,
                             .check_answer = [](std::string_view) { return Result<>(); }};

}  // namespace profd::push
