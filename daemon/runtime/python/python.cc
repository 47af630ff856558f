#include "daemon/runtime/python/python.h"

#include <algorithm>

#include "daemon/runtime/common/file_frame.h"
#include "daemon/runtime/python/code_object.h"

namespace profd::runtime::python {
namespace {

constexpr std::string_view kEvaluator = "_PyEval_EvalFrameDefault";
constexpr auto kExports = std::to_array<std::string_view>(
    {"Py_GetVersion", "Py_Version", "_PyRuntime", "PyCMethod_New", "Py_NewRef", "_Py_ForgetReference", kEvaluator});

constexpr uint64_t kCollectorStateSize = 208;  // before its flag, with the heads of the generations

class Python final : public Interpreter {
 public:
  Python(const Target& target, const Layout& layout)
      : Interpreter(target,
                    [layout](TargetMemory& memory, uint64_t code) { return ReadCodeObject(memory, layout, code); }),
        capture_(CaptureLayout::Of(kAbiPython, layout.capture, /*needs_bias=*/false)),
        anchored_(layout.capture.entries != kAbiPythonNoAnchors) {}

  const CaptureLayout* Capture() const override { return &capture_; }

  void Splice(const unwind::UserSnapshot& snapshot, const Trailer& trailer, unwind::Walk& walk) override {
    SpliceFrames(snapshot, trailer, walk, anchored_ ? "" : kEvaluator);
    // A stripped build has no name for take_gil or the collector, so they are known by what they work on.
    if (trailer.facts[kAbiPythonInGil] != 0) {
      const auto caller = std::ranges::find(walk.frames, target().module.binary, &unwind::CodePoint::binary);
      const auto script =
          std::ranges::find_if(walk.frames, [](const auto& frame) { return frame.runtime.has_value(); });
      walk.frames.insert(std::min(caller, script), target().host.Marker("[GIL]"));
    } else if (trailer.facts[kAbiPythonCollector] != 0) {
      MarkCollection(snapshot, trailer.facts[kAbiPythonCollector], walk);
    }
  }

 private:
  unwind::RuntimeFrame Describe(const FunctionName& function) const override {
    return FrameInFile(function.file, function.name, "__");
  }

  // The flag is the interpreter's. The thread that collects is the one whose innermost native frames, inside its last
  // script frame, hold pointers to the collector's state.
  void MarkCollection(const unwind::UserSnapshot& snapshot, uint64_t flag, unwind::Walk& walk) const {
    constexpr uint64_t kMostSearched = 16 * kKiB;
    const auto is_script = [](const unwind::CodePoint& frame) { return frame.runtime.has_value(); };
    const auto script = std::ranges::find_if(walk.frames, is_script);
    const auto evaluator = std::find_if_not(script, walk.frames.end(), is_script);
    if (script == walk.frames.begin() || evaluator == walk.frames.end()) return;
    unwind::StackMemory memory(snapshot);
    const uint64_t bottom = std::max(walk.frames.front().sp, evaluator->sp - kMostSearched);
    for (uint64_t slot = evaluator->sp - unwind::kWordSize; slot >= bottom && slot < evaluator->sp;
         slot -= unwind::kWordSize) {
      if (flag - memory.Word(slot).value_or(0) > kCollectorStateSize) continue;
      walk.frames.insert(script, target().host.Marker("[garbage collection]"));
      return;
    }
  }

  CaptureLayout capture_;
  bool anchored_;
};

Result<std::unique_ptr<Attachment>> Attach(const Target& target) {
  const Result<Layout> layout = LayoutOf(*target.module.exports);
  PROFD_TRY(layout);
  return std::make_unique<Python>(target, *layout);
}

}  // namespace

const Language kLanguage{"python", kExports, Attach};

}  // namespace profd::runtime::python
