#include "daemon/config/config.h"

#include <fmt/ranges.h>
#include <unistd.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>

#include "daemon/config/settings.h"
#include "daemon/config/yaml_documents.h"

namespace profd::config {
namespace {

constexpr size_t kMaxConfigBytes = 256 * kKiB;

// The next part of each key that starts with `prefix`.
std::vector<std::string_view> KeysUnder(std::string_view prefix) {
  std::vector<std::string_view> keys;
  for (const Setting& setting : Settings()) {
    if (!setting.key.starts_with(prefix)) continue;
    const std::string_view rest = setting.key.substr(prefix.size());
    const std::string_view key = rest.substr(0, rest.find('.'));
    if (keys.empty() || keys.back() != key) keys.push_back(key);
  }
  return keys;
}

// A key that is valid elsewhere has most likely been indented wrongly.
std::string UnknownKey(const std::string& prefix, const std::string& name) {
  std::string message =
      fmt::format("unknown key '{}{}': expected one of {}", prefix, name, fmt::join(KeysUnder(prefix), ", "));
  for (const Setting& setting : Settings()) {
    if (setting.key == name || setting.key.ends_with("." + name) || setting.key.starts_with(name + ".")) {
      return fmt::format("{}; if you meant {}, check the indentation", message, setting.key);
    }
  }
  return message;
}

std::string_view InvisibleCause(std::string_view text) {
  if (text.find("\n\t") != std::string_view::npos) return "; indent with spaces, not tabs";
  if (text.starts_with("```")) return "; remove the lines of ``` around it";
  return text.find("\u00A0") == std::string_view::npos ? "" : "; replace its no-break spaces with plain ones";
}

class ConfigReader {
 public:
  ConfigReader(const std::string& path, const SamplerCheck& check) : path_(path), check_(check) {}

  Result<> ReadSection(const YAML::Node& section, const YAML::Mark& mark, const std::string& prefix) {
    if (section.IsNull()) return {};
    if (!section.IsMap()) {
      return At(
          mark,
          fmt::format("expected 'KEY: VALUE' lines{}, with a space after the colon; the keys are {}",
                      prefix.empty() ? "" : fmt::format(" indented under '{}'", prefix.substr(0, prefix.size() - 1)),
                      fmt::join(KeysUnder(prefix), ", ")));
    }
    for (const auto& entry : section) PROFD_TRY(ReadEntry(entry.first, entry.second, prefix));
    return {};
  }

  Failure At(const YAML::Mark& mark, std::string_view message) const {
    return Fail("{}:{}: {}", path_, std::max(mark.line, 0) + 1, message);
  }

  Config config = DefaultConfig();

 private:
  Result<> ReadEntry(const YAML::Node& name, const YAML::Node& node, const std::string& prefix) {
    const std::string key = prefix + name.Scalar();
    if (!KeysUnder(key + ".").empty()) return ReadSection(node, name.Mark(), key + ".");
    const auto setting = std::ranges::find(Settings(), key, &Setting::key);
    if (setting == Settings().end()) return At(name.Mark(), UnknownKey(prefix, name.Scalar()));
    if (const auto [first, added] = lines_.emplace(key, name.Mark().line + 1); !added) {
      return At(name.Mark(), fmt::format("{} is already set on line {}; remove one of the two", key, first->second));
    }
    const Result<> applied = Apply(*setting, node);
    if (!applied) return At(name.Mark(), fmt::format("{}: {}", key, applied.error().message));
    return {};
  }

  Result<> Apply(const Setting& setting, const YAML::Node& node) {
    if (node.IsNull() || (node.IsScalar() && node.Scalar().empty())) return {};
    const Result<ConfigValue> value = ToValue(node);
    PROFD_TRY(value);
    const sampler::SamplerOptions before = config.collector.sampler;
    PROFD_TRY(setting.apply(*value, config));
    return config.collector.sampler == before ? Result<>() : check_(config.collector.sampler);
  }

  Result<ConfigValue> ToValue(const YAML::Node& node) const {
    ConfigValue value{.directory = std::filesystem::absolute(path_).parent_path()};
    if (node.IsScalar()) {
      value.items = {node.Scalar()};
      return value;
    }
    value.shape = node.IsMap() ? ConfigValue::Shape::kMap : ConfigValue::Shape::kList;
    for (const auto& item : node) {
      if (!(node.IsMap() ? item.second : item).IsScalar()) return Fail("expected each item to be one plain value");
      if (!node.IsMap()) {
        value.items.push_back(item.Scalar());
      } else if (!value.entries.emplace(item.first.Scalar(), item.second.Scalar()).second) {
        return Fail("'{}' is given twice; remove one of the two", item.first.Scalar());
      }
    }
    return value;
  }

  const std::string& path_;
  const SamplerCheck& check_;
  std::map<std::string, int> lines_;
};

Config WithDerivedValues(Config config) {
  config.collector.binaries.cache_directory = config.state_dir + "/debuginfod";
  return config;
}

}  // namespace

MachineSize ThisMachine() {
  return {.cpus = static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN)),
          .memory = static_cast<size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE))};
}

Config DefaultConfig(const MachineSize& machine) {
  constexpr size_t kLeastMemory = 64 * kMiB;
  constexpr size_t kMostMemory = 768 * kMiB;  // below the unit's MemoryMax
  const size_t by_cpus = kLeastMemory + 4 * kMiB * std::max(machine.cpus - 4, 0);
  Config config;
  config.collector.memory_limit = std::clamp(std::min(by_cpus, machine.memory / 50), kLeastMemory, kMostMemory);
  config.collector.cpu_limit = std::max(0.05, 0.005 * machine.cpus);
  return WithDerivedValues(config);
}

Result<Config> LoadConfig(const std::string& path, const SamplerCheck& check) {
  Result<std::string> text = ReadFile(path, kMaxConfigBytes);
  if (!text) return Fail("cannot read the configuration: {}", text.error().message);
  // yaml-cpp does not end a line at a lone CR, so a first comment would hide the whole file.
  if (text->find('\n') == std::string::npos) std::ranges::replace(*text, '\r', '\n');
  ConfigReader reader(path, check);
  try {
    for (const YAML::Node& document : LoadYamlDocuments(*text)) {
      const Result<> read = reader.ReadSection(document, document.Mark(), "");
      if (!read) return Fail("{}{}", read.error().message, InvisibleCause(*text));
    }
  } catch (const YAML::Exception& error) {
    return reader.At(error.mark, fmt::format("invalid YAML: {}{}", error.msg, InvisibleCause(*text)));
  }
  return WithDerivedValues(reader.config);
}

}  // namespace profd::config
