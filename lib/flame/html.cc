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

Result<> WritePage(std::string_view policy, const ProducePieces& data, const WritePiece& write) {
  constexpr std::string_view kPolicyMarker = "{{policy}}";
  constexpr std::string_view kDataMarker = "{{data}}";
  std::string page(kPageHtml);
  page.replace(page.find(kPolicyMarker), kPolicyMarker.size(), policy);
  const size_t place = page.find(kDataMarker);
  PROFD_TRY(write(page.substr(0, place)));
  PROFD_TRY(data(write));
  return write(page.substr(place + kDataMarker.size()));
}

std::string FillPage(std::string_view policy, std::string_view json) {
  return Joined(std::bind_front(WritePage, policy, [&](const WritePiece& write) { return write(json); }));
}

}  // namespace

Result<> WriteFlameHtml(const Profile& profile, const FlameOptions& options, const WritePiece& write) {
  const PageProfiles profiles{.shown = &profile,
                              .threads = options.thread_table == nullptr ? &profile : options.thread_table};
  return WritePage(OfflinePolicy(), std::bind_front(WritePageData, profiles, ByCommand(options)), write);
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
