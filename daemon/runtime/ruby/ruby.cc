#include "daemon/runtime/ruby/ruby.h"

#include <algorithm>
#include <array>

#include "daemon/runtime/common/captured_interpreter.h"
#include "daemon/runtime/ruby/layout.h"

namespace profd::runtime::ruby {
namespace {

constexpr std::string_view kEvaluator = "rb_vm_exec";  // from 3.3, only in a build that is not stripped
constexpr auto kExports = std::to_array<std::string_view>(
    {"ruby_exec_node", "ruby_api_version", "ruby_patchlevel", "rb_during_gc", kEvaluator});

// By the class of the method that has put its thread to sleep.
std::string_view SleepMarker(std::string_view owner) {
  if (owner == "Kernel") return "[sleep]";
  if (owner == "Thread::Queue" || owner == "Thread::SizedQueue") return "[Queue]";
  if (owner == "Thread::Mutex") return "[ConditionVariable]";  // which waits in Mutex#sleep
  return "[asleep]";
}

class Ruby final : public CapturedInterpreter {
 public:
  using CapturedInterpreter::CapturedInterpreter;

  void Splice(const unwind::UserSnapshot& snapshot, const Trailer& trailer, unwind::Walk& walk) override {
    SpliceRuns(snapshot, trailer, walk, kEvaluator);
    const auto state = static_cast<uint32_t>(trailer.facts[kAbiRubyState]);
    if (state == kAbiRubyPlain) return;
    auto place = std::ranges::find_if(walk.frames, [](const auto& frame) { return frame.runtime.has_value(); });
    if (state != kAbiRubyCollecting || place == walk.frames.end()) {
      place = std::min(place, std::ranges::find(walk.frames, target().module.binary, &unwind::CodePoint::binary));
    }
    walk.frames.insert(place, target().host.Marker(MarkerOf(state, trailer.facts[kAbiRubyStateKey])));
  }

 private:
  std::string_view MarkerOf(uint32_t state, uint64_t key) const {
    if (state == kAbiRubyCollecting) return "[garbage collection]";
    if (state == kAbiRubyInMutex) return "[Mutex]";
    if (state == kAbiRubyInGvl) return "[GVL]";
    const FunctionName* sleeper = target().host.names().Find(key);
    return SleepMarker(sleeper != nullptr ? std::string_view(sleeper->owner) : "");
  }

  // As Ruby 3.4 does in a backtrace: "block in Cart#total". The file stands in for a class that is missing.
  unwind::RuntimeFrame Describe(const FunctionName& function) const override {
    const std::string file(BaseName(function.file));
    const size_t in = function.name.rfind(" in ");
    const size_t method = in == std::string::npos ? 0 : in + 4;
    const char* separator = (function.first_line & kAbiRubySingleton) != 0 ? "." : "#";
    std::string name = function.name;
    name.insert(method, function.owner.empty() ? file + ":" : function.owner + separator);
    // More of the core library is written in Ruby with each version. Like the rest of it, that is the runtime's own.
    return {.function = name,
            .module = file,
            .kind = function.file.starts_with("<internal:") ? FrameKind::kUser : FrameKind::kScript,
            .start_line = function.first_line & ~uint32_t{kAbiRubySingleton}};
  }
};

Result<std::unique_ptr<Attachment>> Attach(const Target& target) {
  Result<AbiRubyLayout> layout = LayoutOf(*target.module.exports);
  PROFD_TRY(layout);
  layout->lines = target.host.lines() ? 1 : 0;
  return std::make_unique<Ruby>(target, CaptureLayout::Of(kAbiRuby, *layout, /*needs_bias=*/false));
}

}  // namespace

const Language kLanguage{"ruby", kExports, Attach};

}  // namespace profd::runtime::ruby
