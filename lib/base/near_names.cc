#include "profd/base/near_names.h"

#include <algorithm>
#include <cctype>
#include <numeric>

namespace profd {
namespace {

constexpr size_t kNearNamesKept = 8;
constexpr size_t kMostTypos = 3;

size_t TyposBetween(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t i = 0; i < b.size(); ++i) {
      const bool same =
          std::tolower(static_cast<unsigned char>(letter)) == std::tolower(static_cast<unsigned char>(b[i]));
      diagonal = std::exchange(row[i + 1], std::min({row[i] + 1, row[i + 1] + 1, diagonal + (same ? 0 : 1)}));
    }
  }
  return row.back();
}

}  // namespace

NearNames::NearNames(std::string_view wanted) : wanted_(wanted) { std::erase(wanted_, '*'); }

void NearNames::Offer(std::string_view name) {
  const size_t allowed = std::min(kMostTypos, wanted_.size() / 4);
  const size_t longer_by = std::max(name.size(), wanted_.size()) - std::min(name.size(), wanted_.size());
  size_t distance = longer_by;
  if (name.find(wanted_) == std::string_view::npos) {
    if (longer_by > allowed) return;
    distance = TyposBetween(wanted_, name);
    if (distance > allowed) return;
  }
  best_.emplace(distance, name);
  if (best_.size() > kNearNamesKept) best_.erase(std::prev(best_.end()));
}

std::vector<std::string> NearNames::Best() const {
  std::vector<std::string> names;
  names.reserve(best_.size());
  for (const auto& [distance, name] : best_) names.push_back(name);
  return names;
}

}  // namespace profd
