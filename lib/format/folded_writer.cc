#include <algorithm>
#include <array>
#include <memory_resource>

#include "profd/base/file.h"
#include "profd/base/memo.h"
#include "profd/base/text.h"
#include "profd/format/folded.h"
#include "profd/query/diff.h"
#include "profd/query/stack_path.h"

namespace profd {
namespace {

// The format has no escapes, and readers take digits after a space at the end of a line for a value.
std::string FoldedName(std::string_view name) {
  std::string clean = Printable(name);
  std::ranges::replace(clean, ';', ':');
  const size_t before_digits = clean.find_last_not_of("0123456789.");
  if (before_digits != std::string::npos && clean[before_digits] == ' ') clean[before_digits] = '_';
  return clean;
}

std::string_view SuffixOf(const Frame& frame) {
  if (frame.inlined) return "_[i]";
  if (frame.kind == FrameKind::kKernel) return "_[k]";
  return frame.kind == FrameKind::kJit || frame.kind == FrameKind::kScript ? "_[j]" : "";
}

// Sums the samples of one or two profiles by their line, in sorted order. The text is never held whole.
class FoldedLines {
 public:
  explicit FoldedLines(const FoldedOptions& options)
      : options_(options),
        path_options_{.threads = options.threads, .lines = options.lines, .wakers = options.wakers} {}

  // It outlives this object.
  void Add(const Profile& profile, size_t column) {
    sides_[column].profile = &profile;
    for (const Sample& sample : profile.samples()) in_bytes_ |= sample.key.type == SampleType::kMemory;
  }

  // The second profile is the one in whose unit the values are. Lines whose values all round to 0 are left out.
  Result<> Render(std::optional<double> baseline_factor, const WritePiece& write) {
    const Profile& after = *sides_[1].profile;
    const bool has_waits =
        std::ranges::any_of(after.samples(), [](const Sample& sample) { return IsWait(sample.key.type); });
    const bool in_nanoseconds = !options_.count_samples && !in_bytes_ && (after.info.measure.IsTime() || has_waits) &&
                                !after.info.in_microseconds;
    const auto shown = [&](int64_t value) { return in_nanoseconds ? (value + 500) / 1000 : value; };
    const std::vector<Line> lines = SortedLines();
    std::string text;
    for (auto line = lines.begin(); line != lines.end();) {
      const std::span<const StringId> words = line->words;
      std::array<int64_t, 2> values{};
      for (; line != lines.end() && std::ranges::equal(line->words, words); ++line) values[line->column] += line->value;
      const int64_t old_value = shown(Scaled(values[0], baseline_factor.value_or(0)));
      const int64_t new_value = shown(values[1]);
      if (old_value == 0 && new_value == 0) continue;
      for (const StringId word : words) text += words_[word];
      text += baseline_factor ? fmt::format(" {} {}\n", old_value, new_value) : fmt::format(" {}\n", new_value);
      if (text.size() < kPieceBytes) continue;
      PROFD_TRY(write(text));
      text.clear();
    }
    return write(text);
  }

  std::string Text(std::optional<double> baseline_factor) {
    return Joined([&](const WritePiece& write) { return Render(baseline_factor, write); });
  }

 private:
  // Every word but the last has its ";", so that lines sort by their words as they do by their text.
  struct Line {
    std::span<const StringId> words;
    int64_t value;
    size_t column;
  };
  struct Side {
    const Profile* profile = nullptr;
    std::array<Memo<FrameId, StringId>, 2> frame_words;  // by whether it is the last
  };

  StringId WordOf(Side& side, const PathStep& step, bool last) {
    const Dictionary& names = side.profile->names;
    const auto intern = [&](std::string_view suffix) {
      return words_.Intern(FoldedName(StepName(names, step, path_options_)).append(suffix).append(last ? "" : ";"));
    };
    if (step.kind != StepKind::kFrame) return intern("");
    return side.frame_words[last ? 1 : 0].Get(step.frame, [&] { return intern(SuffixOf(names[step.frame])); });
  }

  std::vector<Line> SortedLines() {
    std::vector<Line> lines;
    std::vector<PathStep> path;
    for (size_t column = 0; column < sides_.size(); ++column) {
      Side& side = sides_[column];
      if (side.profile == nullptr) continue;
      lines.reserve(lines.size() + side.profile->samples().size());
      for (const auto& [key, amount] : side.profile->samples()) {
        BuildPath(side.profile->names, key, path_options_, path);
        const size_t count = std::max<size_t>(path.size(), 1);
        const std::span words(std::pmr::polymorphic_allocator<StringId>(&memory_).allocate(count), count);
        if (path.empty()) words[0] = words_.Intern("[unknown]");
        for (size_t i = 0; i < path.size(); ++i) words[i] = WordOf(side, path[i], i + 1 == count);
        lines.push_back({words, options_.count_samples ? amount.samples : amount.value, column});
      }
    }
    std::ranges::sort(lines, [&](const Line& a, const Line& b) {
      const auto [first, second] = std::ranges::mismatch(a.words, b.words);
      return first != a.words.end() && second != b.words.end() && words_[*first] < words_[*second];
    });
    return lines;
  }

  FoldedOptions options_;
  PathOptions path_options_;
  bool in_bytes_ = false;
  std::array<Side, 2> sides_;
  Dictionary words_;
  std::pmr::monotonic_buffer_resource memory_;
};

}  // namespace

std::string WriteFolded(const Profile& profile, const FoldedOptions& options) {
  FoldedLines lines(options);
  lines.Add(profile, 1);
  return lines.Text(std::nullopt);
}

Result<> WriteFolded(const Profile& profile, const FoldedOptions& options, const WritePiece& write) {
  FoldedLines lines(options);
  lines.Add(profile, 1);
  return lines.Render(std::nullopt, write);
}

std::string WriteFoldedDiff(const Profile& before, const Profile& after, double factor, const FoldedOptions& options) {
  FoldedLines lines(options);
  lines.Add(before, 0);
  lines.Add(after, 1);
  return lines.Text(factor);
}

}  // namespace profd
