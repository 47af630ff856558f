#include <algorithm>

#include "lib/format/value_budget.h"
#include "profd/base/file.h"
#include "profd/base/memo.h"
#include "profd/base/text.h"
#include "profd/base/units.h"
#include "profd/format/folded.h"

namespace profd {
namespace {

constexpr std::string_view kBlanks = " \t";
constexpr size_t kMostFramesInLine = 1'000'000;
// A name of a few bytes takes over a hundred in memory, so the size of the file is no bound.
constexpr size_t kMostMemory = 1024 * kMiB;

std::string_view TrimBlanks(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

// What comes before the last word of a trimmed line, and that word.
std::pair<std::string_view, std::string_view> SplitLastWord(std::string_view line) {
  const size_t start = line.find_last_of(kBlanks) + 1;
  return {TrimBlanks(line.substr(0, start)), line.substr(start)};
}

// Takes "12.0" too, but not "1.000", which may be a thousand.
std::optional<int64_t> ParseFoldedValue(std::string_view word) {
  if (word.ends_with(".0") || word.ends_with(".00")) word = word.substr(0, word.rfind('.'));
  return ParseDecimal<int64_t>(word);
}

class FoldedReader {
 public:
  FoldedReader() { profile_.info.measure = {"samples", "count"}; }

  Result<> ReadLine(std::string_view line) {
    const auto [stack, word] = SplitLastWord(line);
    const auto value = ParseFoldedValue(word);
    if (line.empty() || line.starts_with("# ") || (line.starts_with('#') && !value)) return {};
    if (!value || *value < 0) {
      return Fail("expected stacks such as 'main;work 12', with a whole number at the end, and found '{}{}'",
                  line.size() > kQuotedLength ? "..." : "",
                  line.substr(line.size() - std::min(line.size(), kQuotedLength)));
    }
    PROFD_TRY(budget_.Spend(*value));
    if (stack.size() >= kMostFramesInLine && static_cast<size_t>(std::ranges::count(stack, ';')) >= kMostFramesInLine) {
      return Fail("the stack has more than {} frames", kMostFramesInLine);
    }
    // The search for a blank would pass over all of most lines.
    const size_t number_start = stack.find_last_not_of("0123456789.-") + 1;
    const bool may_end_in_value = number_start > 0 && kBlanks.find(stack[number_start - 1]) != std::string_view::npos;
    const auto [frames, last_word] = SplitLastWord(may_end_in_value ? stack : "");
    ++(!frames.empty() && ParseFoldedValue(last_word) ? lines_with_two_values_ : lines_with_one_value_);
    if (*value > 0) profile_.Add(KeyOf(stack), {*value, *value});
    if (profile_.MemoryBytes() > kMostMemory) {
      return Fail("its stacks need more than {} MiB of memory: pick some of its lines with grep", kMostMemory / kMiB);
    }
    return {};
  }

  Result<Profile> Finish() {
    if (lines_with_two_values_ > 0 && lines_with_one_value_ == 0) {
      return Fail("every line has two values, as a diff has: give the two profiles themselves to profctl diff");
    }
    if (lines_with_one_value_ == 0) return Fail("it holds no stacks");
    return std::move(profile_);
  }

 private:
  static constexpr size_t kQuotedLength = 60;

  Frame FrameNamed(std::string_view name) {
    Frame frame;
    frame.inlined = name.ends_with("_[i]");
    if (name.ends_with("_[k]")) frame.kind = FrameKind::kKernel;
    if (name.ends_with("_[j]")) frame.kind = FrameKind::kJit;
    if (frame.inlined || frame.kind != FrameKind::kUser) name.remove_suffix(4);
    if (name == kNotSampledFrame || name.starts_with(kTruncatedPrefix)) frame.kind = FrameKind::kMarker;
    frame.function = profile_.names.Intern(name);
    return frame;
  }

  FrameId FrameOf(StringId part) {
    return frames_.Get(part, [&] { return profile_.names.Intern(FrameNamed(profile_.names[part])); });
  }

  // Lines are usually sorted, so that most of one is as in the last. bcc's "-" only parts user frames from the
  // kernel's.
  void SplitIntoParts(std::string_view stack) {
    size_t kept = 0;
    size_t start = 0;
    for (; kept < parts_.size(); ++kept) {
      const std::string_view known = profile_.names[parts_[kept]];
      const size_t end = start + known.size();
      if (end >= stack.size() || stack[end] != ';' || stack.substr(start, known.size()) != known) break;
      start = end + 1;
    }
    parts_.resize(kept);
    while (start < stack.size()) {
      const std::string_view part = stack.substr(start, stack.find(';', start) - start);
      if (!part.empty() && part != "-") parts_.push_back(profile_.names.Intern(part));
      start += part.size() + 1;
    }
  }

  // After "--" comes the waker, leaf first, and its process.
  SampleKey KeyOf(std::string_view stack) {
    Dictionary& names = profile_.names;
    SplitIntoParts(stack);
    const auto divider = std::ranges::find(parts_, divider_);
    SampleKey key{.type = SampleType::kEvent};
    stack_.clear();
    for (auto part = divider; part != parts_.begin();) stack_.push_back(FrameOf(*--part));
    key.stack = names.InternStack(stack_);
    if (parts_.end() - divider < 2) return key;

    stack_.clear();
    for (auto part = divider + 1; part + 1 != parts_.end(); ++part) stack_.push_back(FrameOf(*part));
    key.waker_stack = names.InternStack(stack_);
    key.waker = names.Intern(Task{.process = parts_.back()});
    return key;
  }

  Profile profile_;
  StringId divider_ = profile_.names.Intern("--");
  Memo<StringId, FrameId> frames_;
  std::vector<StringId> parts_;
  std::vector<FrameId> stack_;
  ValueBudget budget_;
  size_t lines_with_one_value_ = 0;
  size_t lines_with_two_values_ = 0;
};

}  // namespace

Result<Profile> ReadFolded(std::string_view text) {
  return ReadFoldedPieces([&] { return Result<std::string_view>(std::exchange(text, {})); });
}

Result<Profile> ReadFoldedPieces(const std::function<Result<std::string_view>()>& next) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  FoldedReader reader;
  std::string_view text;
  std::string_view to_line_feed;  // its start, which may hold many lines that end in carriage returns
  for (size_t number = 1;; ++number) {
    if (text.empty()) PROFD_TRY(Assign(text, next()));
    if (text.empty()) return reader.Finish();
    if (to_line_feed.empty()) to_line_feed = text.substr(0, text.find('\n'));
    std::string_view line = to_line_feed.substr(0, to_line_feed.find('\r'));
    const size_t length = line.size() + (text.substr(line.size()).starts_with("\r\n") ? 2 : 1);
    for (std::string_view* rest : {&text, &to_line_feed}) rest->remove_prefix(std::min(length, rest->size()));
    // Files that were joined have one each.
    if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
    if (const auto read = reader.ReadLine(TrimBlanks(line)); !read) {
      return Fail("line {}: {}", number, read.error().message);
    }
  }
}

}  // namespace profd
