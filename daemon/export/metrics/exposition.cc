#include "daemon/export/metrics/exposition.h"

#include <fmt/format.h>

#include <iterator>

namespace profd::metrics {
namespace {

void AppendEscaped(std::string_view value, std::string& text) {
  for (const char byte : value) {
    if (byte == '\\' || byte == '"' || byte == '\n') text += '\\';
    text += byte == '\n' ? 'n' : byte;
  }
}

}  // namespace

Exposition& Exposition::Counter(std::string_view name, std::string_view help) {
  return Family(fmt::format("profd_{}_total", name), "counter", help);
}

Exposition& Exposition::Gauge(std::string_view name, std::string_view help) {
  return Family(fmt::format("profd_{}", name), "gauge", help);
}

Exposition& Exposition::Histogram(std::string_view name, std::string_view help) {
  return Family(fmt::format("profd_{}", name), "histogram", help);
}

Exposition& Exposition::Family(std::string name, std::string_view type, std::string_view help) {
  family_ = std::move(name);
  fmt::format_to(std::back_inserter(text_), "# HELP {0} {1}\n# TYPE {0} {2}\n", family_, help, type);
  return *this;
}

void Exposition::AddSeries(double value, Labels labels, std::string_view suffix) {
  text_.append(family_).append(suffix);
  char separator = '{';
  for (const auto& [name, label] : labels) {
    text_.append(1, std::exchange(separator, ',')).append(name).append("=\"");
    AppendEscaped(label, text_);
    text_ += '"';
  }
  fmt::format_to(std::back_inserter(text_), "{} {}\n", labels.size() == 0 ? "" : "}", value);
}

}  // namespace profd::metrics
