#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "profd/flame/flame.h"
#include "profd/query/stack_path.h"

namespace profd {

enum class LabelKind : uint8_t { kTask, kUser, kKernel, kJit, kMarker, kWaker, kScript };
constexpr auto NamesOf(LabelKind) {
  return std::to_array<std::string_view>({"task", "user", "kernel", "jit", "marker", "waker", "script"});
}

// A name on a stack line. Its text is printable.
struct BoxLabel {
  std::string name;
  LabelKind kind = LabelKind::kUser;
  bool inlined = false;
  std::string module;  // empty if functions of several modules have this name
};

struct LineAmounts {
  int64_t value = 0;
  int64_t waiting = 0;  // the part of `value` that is off the CPU
  int64_t idle = 0;     // the part of that in which threads were waiting for work
  int64_t before = 0;   // in the baseline, not scaled
};

struct StackLine {
  std::span<const uint32_t> labels;  // outermost first
  uint32_t self_depth = 0;           // how many labels lead to the one whose self time this is
  LineAmounts amounts;
};

// For a picture, which has room to tell two programs of one interpreter apart.
inline FlameOptions ByCommand(FlameOptions options) {
  options.by = {By("command")};
  return options;
}

// The distinct stacks of a profile and of its baseline.
class StackLines {
 public:
  StackLines(const Profile& profile, const FlameOptions& options, const Profile* baseline = nullptr);

  const std::vector<BoxLabel>& labels() const { return labels_; }
  // Sorted, so that lines with the same start are neighbours, and a line comes before those that it starts.
  const std::vector<StackLine>& lines() const { return lines_; }

 private:
  void Add(const Profile& profile, const FlameOptions& options, bool is_baseline);
  std::vector<uint32_t> TopRows(const Dictionary& names, const SampleKey& key, const Breakdown& by, bool has_process);
  uint32_t Intern(BoxLabel label);

  std::vector<BoxLabel> labels_;
  boost::unordered_flat_map<std::string, uint32_t> label_ids_;
  SequenceInterner<uint32_t, uint32_t> paths_;  // the labels, and then the self depth
  std::vector<StackLine> lines_;
};

}  // namespace profd
