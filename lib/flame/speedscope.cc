#include <fmt/ranges.h>

#include "lib/flame/caption.h"
#include "lib/flame/escape.h"
#include "lib/flame/stack_lines.h"
#include "profd/flame/flame.h"

namespace profd {
namespace {

// speedscope has no kinds of frame, so the names keep the suffixes of folded output.
std::string SpeedscopeFrame(const BoxLabel& label) {
  std::string name = label.name;
  if (label.inlined) {
    name += "_[i]";
  } else if (label.kind == LabelKind::kKernel) {
    name += "_[k]";
  } else if (label.kind == LabelKind::kJit) {
    name += "_[j]";
  }
  if (label.module.empty()) return fmt::format(R"({{"name":{}}})", ScriptSafeJson(name));
  return fmt::format(R"({{"name":{},"file":{}}})", ScriptSafeJson(name), ScriptSafeJson(label.module));
}

}  // namespace

std::string FlameSpeedscope(const Profile& profile, const FlameOptions& options) {
  const StackLines stacks(profile, options);
  std::vector<std::string> frames;
  for (const BoxLabel& label : stacks.labels()) frames.push_back(SpeedscopeFrame(label));

  std::vector<std::string> samples;
  std::vector<int64_t> weights;
  int64_t total = 0;
  for (const StackLine& line : stacks.lines()) {
    samples.push_back(fmt::format("[{}]", fmt::join(line.labels, ",")));
    weights.push_back(line.amounts.value);
    total += line.amounts.value;
  }

  const Measure measure = DrawnMeasure(profile, options);
  const std::string unit = measure.IsTime() || measure.unit == "bytes" ? measure.unit : "none";
  return fmt::format(
      R"({{"$schema":"https://www.speedscope.app/file-format-schema.json","exporter":"profd@{0}","name":{1},)"
      R"("shared":{{"frames":[{2}]}},"profiles":[{{"type":"sampled","name":{1},"unit":"{3}","startValue":0,)"
      R"("endValue":{4},"samples":[{5}],"weights":[{6}]}}]}})"
      "\n",
      PROFD_VERSION, ScriptSafeJson(Heading(profile, options)), fmt::join(frames, ","), unit, total,
      fmt::join(samples, ","), fmt::join(weights, ","));
}

}  // namespace profd
