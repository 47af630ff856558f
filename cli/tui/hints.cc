#include "cli/tui/hints.h"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>

#include "profd/base/units.h"

namespace profd::cli::tui {
namespace {

constexpr int kMuchUnnamedOneIn = 10;

std::string HowToName(std::string_view module, const std::optional<Status>& status) {
  if (!status) return "record again with its symbols at hand, and `profctl record` says what is missing";
  for (const BinaryGap& gap : status->health.binary_gaps) {
    if (gap.unnamed_stacks == 0 || gap.path.substr(gap.path.rfind('/') + 1) != module) continue;
    return gap.fix.empty() ? gap.problem : gap.fix;
  }
  return "`profctl status` says what is missing";
}

}  // namespace

std::string InKeysTerms(std::string message) {
  constexpr auto kPhrases = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"--idle shows it", "press i to show it"},
      {"`top --by quota` lists the other quotas", "press g until the table is by quota for the others"},
      {"use --type cpu or --type offcpu", "press t for another type"},
      {"select by --comm or --thread", "press g for a table by name, and open a row of that"},
      {"select by name with --comm, --thread or --unit", "press g for a table by name, and open a row of that"},
      {"`top --type offcpu` counts their time", "Press P, then + for their time by process"},
      {"`threads` counts their time", "Press P, then + for their time by process"},
  });
  for (const auto& [options, keys] : kPhrases) boost::replace_all(message, options, keys);
  return message;
}

std::string UnnamedHint(const Profile& selected, const Capture& capture) {
  const Dictionary& names = selected.names;
  std::map<std::string_view, int64_t> by_module;
  int64_t total = 0;
  for (const auto& [key, amount] : selected.samples()) {
    if (key.type != selected.info.measure.type()) continue;
    total += amount.value;
    if (key.stack == StackId::kEmpty) continue;
    if (const Frame leaf = names[names[key.stack].front()]; leaf.unnamed) by_module[names[leaf.module]] += amount.value;
  }
  int64_t unnamed = 0;
  for (const auto& [module, value] : by_module) unnamed += value;
  if (unnamed <= total / kMuchUnnamedOneIn) return "";
  const auto& [module, value] = *std::ranges::max_element(by_module, {}, [](const auto& one) { return one.second; });
  return fmt::format("{} of the {} has no function names. For the {} in {}: {}.", FormatShare(unnamed, total),
                     selected.info.measure.IsTime() ? "CPU time" : "count", FormatShare(value, total), module,
                     HowToName(module, capture.status));
}

}  // namespace profd::cli::tui
