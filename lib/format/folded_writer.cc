#include <algorithm>
#include <array>
#include <map>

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

// Sums the samples of one or two profiles by their line, in sorted order.
class FoldedLines {
 public:
  explicit FoldedLines(const FoldedOptions& options) : options_(options) {}

  void Add(const Profile& profile, size_t column) {
    const Dictionary& names = profile.names;
    const PathOptions path_options{.threads = options_.threads, .lines = options_.lines, .wakers = options_.wakers};
    std::vector<std::string> frame_names(names.frame_count());
    std::vector<PathStep> path;
    std::string line;
    for (const auto& [key, amount] : profile.samples()) {
      in_bytes_ |= key.type == SampleType::kMemory;
      BuildPath(names, key, path_options, path);
      line = path.empty() ? "[unknown]" : "";
      for (const PathStep& step : path) {
        if (!line.empty()) line += ';';
        if (step.kind != StepKind::kFrame) {
          line += FoldedName(StepName(names, step, path_options));
          continue;
        }
        std::string& name = frame_names[Index(step.frame)];
        if (name.empty()) name = FoldedName(StepName(names, step, path_options)).append(SuffixOf(names[step.frame]));
        line += name;
      }
      values_[line][column] += options_.count_samples ? amount.samples : amount.value;
    }
  }

  // `after` is the profile in whose unit the values are. Lines whose values all round to 0 are left out.
  std::string Render(const Profile& after, std::optional<double> baseline_factor) const {
    const bool has_waits =
        std::ranges::any_of(after.samples(), [](const Sample& sample) { return IsWait(sample.key.type); });
    const bool in_nanoseconds = !options_.count_samples && !in_bytes_ && (after.info.measure.IsTime() || has_waits) &&
                                !after.info.in_microseconds;
    const auto shown = [&](int64_t value) { return in_nanoseconds ? (value + 500) / 1000 : value; };
    std::string text;
    for (const auto& [line, values] : values_) {
      const int64_t old_value = shown(Scaled(values[0], baseline_factor.value_or(0)));
      const int64_t new_value = shown(values[1]);
      if (old_value == 0 && new_value == 0) continue;
      text += line;
      text += baseline_factor ? fmt::format(" {} {}\n", old_value, new_value) : fmt::format(" {}\n", new_value);
    }
    return text;
  }

 private:
  FoldedOptions options_;
  bool in_bytes_ = false;
  std::map<std::string, std::array<int64_t, 2>> values_;
};

}  // namespace

std::string WriteFolded(const Profile& profile, const FoldedOptions& options) {
  FoldedLines lines(options);
  lines.Add(profile, 1);
  return lines.Render(profile, std::nullopt);
}

std::string WriteFoldedDiff(const Profile& before, const Profile& after, double factor, const FoldedOptions& options) {
  FoldedLines lines(options);
  lines.Add(before, 0);
  lines.Add(after, 1);
  return lines.Render(after, factor);
}

}  // namespace profd
