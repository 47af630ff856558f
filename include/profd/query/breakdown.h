// Telling samples apart by their service, or by any label.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "profd/base/result.h"
#include "profd/query/grouping.h"

namespace profd {

// A task's service is the first of these that it has. Only a unit that ends in ".service" counts, and kernel threads
// are one service.
inline constexpr std::array kServiceKeys = {By("workload"), By("pod"), By("container"), By("unit"), By("command")};
inline constexpr std::string_view kByService = "service";

struct Breakdown {
  std::optional<GroupKey> key;  // none for services
};
// "service", or a key of --by other than "function".
Result<Breakdown> ParseBreakdown(std::string_view text);

struct Group {
  std::string name;         // anyone's bytes
  std::string_view option;  // of the selector that picks it; empty if there is none
  std::string value;        // for that selector
};
Group GroupOf(const Dictionary& names, const SampleKey& key, const Breakdown& by);
// Equal for samples of one profile that are sure to have the same group.
uint64_t GroupIdentity(const Dictionary& names, const SampleKey& key, const Breakdown& by);

}  // namespace profd
