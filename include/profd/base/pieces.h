// For output that is written a piece at a time, as it can be far larger than what it is made from.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <tuple>

#include "profd/base/result.h"

namespace profd {

inline constexpr size_t kPieceBytes = 1 << 16;

using WritePiece = std::function<Result<>(std::string_view)>;
// It fails only if a write does.
using ProducePieces = std::function<Result<>(const WritePiece&)>;

inline std::string Joined(const ProducePieces& produce) {
  std::string whole;
  std::ignore = produce([&](std::string_view piece) -> Result<> {
    whole += piece;
    return {};
  });
  return whole;
}

}  // namespace profd
