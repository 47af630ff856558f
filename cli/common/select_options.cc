#include "cli/common/select_options.h"

#include "cli/common/command.h"

namespace profd::cli {

void SelectOptions::Declare(Options& options) {
  constexpr const char* kGroup = "Selection";
  options.AddText("--input", "FILE", input, "Read a recording, pprof or folded file (- is standard input)").group =
      kGroup;
  options.AddText("--since", "TIME", since, "From 10m or 2h ago, from 14:05, or from an RFC 3339 time").group = kGroup;
  options.AddText("--until", "TIME", until, "Up to this time, and not now").group = kGroup;
  for (const SelectorInfo& selector : Selectors()) {
    options.Add({.names = fmt::format("--{}", selector.name),
                 .value_name = std::string(selector.value_name),
                 .help = std::string(selector.help),
                 .set =
                     [this, &selector](std::string_view text) {
                       type_is_default &= selector.name != "type";
                       return SetSelector(selection, selector.name, text);
                     },
                 .group = kGroup});
  }
}

Result<ProfileQuery> SelectOptions::Query(Duration default_length) const {
  const bool all_of_file = since.empty() && !input.empty();
  auto query =
      ParseProfileQuery({{"since", all_of_file ? "start" : since}, {"until", until}}, WallNow(), default_length);
  if (!query) return FailUsage("{}", query.error().message);
  if (const auto selector = Selector::Create(selection); !selector) return FailUsage("{}", selector.error().message);
  query->selection = selection;
  query->since_is_default = since.empty();
  return query;
}

}  // namespace profd::cli
