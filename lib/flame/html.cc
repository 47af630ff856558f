#include <fmt/ranges.h>
#include <page_assets.h>

#include "lib/flame/escape.h"
#include "lib/flame/stack_lines.h"
#include "profd/api/profile_query.h"
#include "profd/flame/flame.h"
#include "profd/flame/live_page.h"

namespace profd {
namespace {

// Only the page's own script and style run, and nothing is loaded.
std::string OfflinePolicy() {
  return fmt::format("default-src 'none'; {}; img-src data:; base-uri 'none'; form-action 'none'", kPageSources);
}

std::string ConnectedPolicy() { return OfflinePolicy() + "; connect-src 'self'"; }

std::string FillPage(std::string_view policy, std::string_view json) {
  std::string page(kPageHtml);
  for (const auto& [marker, text] : {std::pair(std::string_view("{{policy}}"), policy), {"{{data}}", json}}) {
    page.replace(page.find(marker), marker.size(), text);
  }
  return page;
}

}  // namespace

std::string FlameHtml(const Profile& profile, const FlameOptions& options) {
  const Profile* threads = options.thread_table == nullptr ? &profile : options.thread_table;
  return FillPage(OfflinePolicy(), PageData({.shown = &profile, .threads = threads}, ByCommand(options)));
}

// By the process's name, so that two versions of a script line up, as do recordings that have no commands.
std::string FlameDiffHtml(const Profile& before, const Profile& after, const Scaling& scaling,
                          const FlameOptions& options) {
  return FillPage(
      OfflinePolicy(),
      PageData({.shown = &after, .threads = &after, .baseline = &before, .threads_before = &before, .scaling = scaling},
               options));
}

std::string LivePage(bool has_history) {
  std::vector<std::string> selectors;
  for (const SelectorInfo& selector : Selectors()) {
    const auto selects = [&](const LabelTraits& label) { return label.option == selector.name; };
    std::string_view group;
    for (const LabelTraits& label : kTaskLabels) group = selects(label) ? label.group : group;
    for (const LabelTraits& label : kSampleLabels) group = selects(label) ? label.group : group;
    selectors.push_back(fmt::format(R"({{"name":"{}","is_flag":{},"help":{},"group":"{}"}})", selector.name,
                                    selector.value_name.empty(), ScriptSafeJson(selector.help), group));
  }
  return FillPage(ConnectedPolicy(), fmt::format(R"({{"has_history":{},"selectors":[{}],"groups":["{}"]}})",
                                                 has_history, fmt::join(selectors, ","),
                                                 fmt::join(std::span(kEnumNames<GroupKey>).subspan(1), R"(",")")));
}

std::string LivePagePolicy() { return ConnectedPolicy() + "; frame-ancestors 'none'"; }

}  // namespace profd
