#pragma once

#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace profd {

// Picks, from any number of names, the few that someone who typed `wanted` may have meant.
class NearNames {
 public:
  explicit NearNames(std::string_view wanted);

  void Offer(std::string_view name);
  // The nearest first.
  std::vector<std::string> Best() const;

 private:
  std::string wanted_;  // without the stars of a glob
  std::set<std::pair<size_t, std::string>> best_;
};

}  // namespace profd
