#pragma once

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

// Reads folded stacks without the product's code, so that a fault there cannot hide itself.
namespace profd::test {

struct FoldedStack {
  std::vector<std::string> frames;  // the process first, the leaf last; suffixes such as _[k] are kept
  int64_t value = 0;

  const std::string& process() const { return frames.front(); }
  const std::string& leaf() const { return frames.back(); }
  bool Has(std::string_view frame) const;
  // Some frame contains `text`.
  bool Mentions(std::string_view text) const;
  // These frames appear in this order, outermost first, with any others between them.
  bool HasInOrder(const std::vector<std::string_view>& wanted) const;
  int Count(std::string_view frame) const;
  bool Truncated() const { return Mentions("[truncated"); }
};

using StackPredicate = std::function<bool(const FoldedStack&)>;

struct Folded {
  std::vector<FoldedStack> stacks;

  int64_t Total() const;
  int64_t Sum(const StackPredicate& predicate) const;
  // The sum of the stacks that have this frame, or these in this order.
  int64_t Under(std::string_view frame) const;
  int64_t UnderPath(const std::vector<std::string_view>& frames) const;
  // From 0 to 1; 0 when there are no stacks.
  double Share(const StackPredicate& predicate) const;
  Folded Where(const StackPredicate& predicate) const;
  Folded OfProcess(std::string_view name) const;
};

// Throws on a line that is not "frame;frame VALUE".
Folded ParseFolded(std::string_view text);

// The heaviest stacks, for a failure's message.
std::ostream& operator<<(std::ostream& stream, const Folded& folded);

}  // namespace profd::test
