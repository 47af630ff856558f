#include "tests/support/folded.h"

#include <algorithm>
#include <charconv>
#include <ostream>
#include <sstream>
#include <stdexcept>

namespace profd::test {
namespace {

FoldedStack ParseFoldedLine(const std::string& line) {
  FoldedStack stack;
  const size_t space = line.rfind(' ');
  const char* end = line.data() + line.size();
  if (space == std::string::npos || space == 0 || line.back() == ' ' ||
      std::from_chars(&line[space + 1], end, stack.value).ptr != end) {
    throw std::runtime_error("not a folded stack: " + line);
  }
  std::istringstream frames(line.substr(0, space));
  for (std::string frame; std::getline(frames, frame, ';');) stack.frames.push_back(frame);
  return stack;
}

}  // namespace

bool FoldedStack::Has(std::string_view frame) const { return Count(frame) > 0; }

int FoldedStack::Count(std::string_view frame) const { return static_cast<int>(std::ranges::count(frames, frame)); }

bool FoldedStack::Mentions(std::string_view text) const {
  return std::ranges::any_of(frames, [&](const std::string& frame) { return frame.find(text) != std::string::npos; });
}

bool FoldedStack::HasInOrder(const std::vector<std::string_view>& wanted) const {
  auto next = wanted.begin();
  for (const std::string& frame : frames) {
    if (next != wanted.end() && frame == *next) ++next;
  }
  return next == wanted.end();
}

int64_t Folded::Total() const {
  return Sum([](const FoldedStack&) { return true; });
}

int64_t Folded::Sum(const StackPredicate& predicate) const {
  int64_t sum = 0;
  for (const FoldedStack& stack : stacks) sum += predicate(stack) ? stack.value : 0;
  return sum;
}

int64_t Folded::Under(std::string_view frame) const { return UnderPath({frame}); }

int64_t Folded::UnderPath(const std::vector<std::string_view>& frames) const {
  return Sum([&](const FoldedStack& stack) { return stack.HasInOrder(frames); });
}

double Folded::Share(const StackPredicate& predicate) const {
  return static_cast<double>(Sum(predicate)) / static_cast<double>(std::max<int64_t>(Total(), 1));
}

Folded Folded::Where(const StackPredicate& predicate) const {
  Folded kept;
  std::ranges::copy_if(stacks, std::back_inserter(kept.stacks), predicate);
  return kept;
}

Folded Folded::OfProcess(std::string_view name) const {
  return Where([&](const FoldedStack& stack) { return stack.process() == name; });
}

Folded ParseFolded(std::string_view text) {
  Folded folded;
  std::istringstream lines{std::string(text)};
  for (std::string line; std::getline(lines, line);) folded.stacks.push_back(ParseFoldedLine(line));
  return folded;
}

std::ostream& operator<<(std::ostream& stream, const Folded& folded) {
  constexpr size_t kShownStacks = 20;
  std::vector<FoldedStack> heaviest = folded.stacks;
  std::ranges::sort(heaviest, std::greater(), &FoldedStack::value);
  heaviest.resize(std::min(heaviest.size(), kShownStacks));
  stream << folded.stacks.size() << " stacks, " << folded.Total() << " in all\n";
  for (FoldedStack& stack : heaviest) {
    // Recursion would fill the screen.
    stack.frames.erase(std::unique(stack.frames.begin(), stack.frames.end()), stack.frames.end());
    stream << stack.value << ' ';
    for (const std::string& frame : stack.frames) stream << frame << ';';
    stream << '\n';
  }
  return stream;
}

}  // namespace profd::test
