#include <fmt/ranges.h>
#include <page_assets.h>

#include "lib/flame/escape.h"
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
  return FillPage(OfflinePolicy(), PageData({.shown = &profile, .threads = &profile}, options));
}

std::string FlameDiffHtml(const Profile& before, const Profile& after, const Scaling& scaling,
                          const FlameOptions& options) {
  return FillPage(OfflinePolicy(), PageData({.shown = &after, .baseline = &before, .scaling = scaling}, options));
}

std::string LivePage(bool has_history) {
  std::vector<std::string> selectors;
  for (const SelectorInfo& selector : Selectors()) {
    selectors.push_back(fmt::format(R"({{"name":"{}","is_flag":{},"help":{}}})", selector.name,
                                    selector.value_name.empty(), ScriptSafeJson(selector.help)));
  }
  return FillPage(ConnectedPolicy(),
                  fmt::format(R"({{"has_history":{},"selectors":[{}]}})", has_history, fmt::join(selectors, ",")));
}

std::string LivePagePolicy() { return ConnectedPolicy() + "; frame-ancestors 'none'"; }

}  // namespace profd
