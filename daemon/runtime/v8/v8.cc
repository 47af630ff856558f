#include "daemon/runtime/v8/v8.h"

#include <algorithm>

#include "daemon/runtime/common/file_frame.h"
#include "daemon/runtime/common/work_marks.h"
#include "daemon/runtime/v8/place.h"

namespace profd::runtime::v8 {
namespace {

// The functions under which V8 collects garbage, on any thread, come first among those that mark its work.
constexpr std::string_view kFirstOfCollector = "_ZN2v88internal4Heap14CollectGarbageE*";
constexpr std::string_view kFirstOfCompiler = "_ZN2v88internal8Compiler7CompileE*";
constexpr auto kExports = std::to_array<std::string_view>({
    "_ZN2v82V810GetVersionEv",
    "_ZN2v88internal7Version6m*",
    "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE",
    "v8dbg_SmiShiftSize",
    "v8dbg_class_BytecodeArray__data__uintptr_t",
    "v8dbg_frametype_IrregexpFrame",
    "v8dbg_type_BytecodeArray__BYTECODE_ARRAY_TYPE",
    "v8dbg_type_Code__CODE_TYPE",
    "v8dbg_type_InstructionStream__INSTRUCTION_STREAM_TYPE",
    "v8dbg_type_JSFunction__JS_FUNCTION_TYPE",
    "v8dbg_type_ScopeInfo__SCOPE_INFO_TYPE",
    "v8dbg_type_Script__SCRIPT_TYPE",
    "v8dbg_type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE",
    kFirstOfCollector,
    "_ZN2v88internal17ConcurrentMarking3Run*",
    "_ZN2v88internal17ConcurrentMarking8Run*",
    "_ZN2v88internal17PageEvacuationJob3Run*",
    "_ZN2v88internal18IncrementalMarking4Step*",
    "_ZN2v88internal18ScavengerCollector7JobTask3Run*",
    "_ZN2v88internal19PointersUpdatingJob3Run*",
    "_ZN2v88internal7Sweeper10SweeperJob*",
    "_ZN2v88internal7Sweeper15M*",
    kFirstOfCompiler,
    "_ZN2v88internal8Compiler15CompileBaseline*",
    "_ZN2v88internal8Compiler16CompileOptimized*",
    "_ZN2v88internal8Compiler18GetWrappedFunction*",
    "_ZN2v88internal8Compiler19CompileOptimizedOSR*",
    "_ZN2v88internal8Compiler19GetFunctionFromEval*",
    "_ZN2v88internal8Compiler30GetSharedFunctionInfoForScript*",
    "_ZN2v88internal23OptimizedCompilationJob*",
});

constexpr uint64_t kWasmFrame = 4;
// Below the frame pointer of an interpreted function.
constexpr uint64_t kFrameBytecode = 32;
constexpr uint64_t kFrameBytecodeOffset = 40;

constexpr uint32_t kHasPlace = 1;  // as a frame's position; its hint is then an index of places_

unwind::RuntimeFrame Describe(const FunctionName& function) {
  const std::string_view name = function.name.empty() ? std::string_view("(anonymous)") : function.name;
  if (function.file.starts_with("node:"))
    return {.function = fmt::format("{}:{}", function.file, name), .module = "node:"};
  return FrameInFile(function.file.empty() ? std::string_view("<eval>") : function.file, name, "index.");
}

class Node final : public Attachment {
 public:
  Node(Target target, Layout layout)
      : target_(std::move(target)),
        layout_(std::make_shared<Layout>(std::move(layout))),
        capture_(CaptureLayout::Of(kAbiV8, layout_->capture, /*needs_bias=*/false)),
        work_(target_, kExports, {.collecting = kFirstOfCollector, .compiling = kFirstOfCompiler}) {}

  const CaptureLayout* Capture() const override { return &capture_; }
  size_t MemoryBytes() const override { return lines_->MemoryBytes() + work_.MemoryBytes(); }
  void Shrink() override { lines_ = std::make_shared<SourceLines>(); }

  // The unwinder can follow V8's frames. This only notes which they may be: those with no rule.
  std::optional<bool> Step(unwind::WalkInProgress& walk, const unwind::Code& /*code*/, bool /*interrupted*/,
                           const Trailer& /*trailer*/) override {
    without_rule_.resize(walk.frames().size());
    without_rule_.back() = true;
    return std::nullopt;
  }

  void Splice(const unwind::UserSnapshot& snapshot, const Trailer& trailer, unwind::Walk& walk) override {
    places_.clear();
    without_rule_.resize(walk.frames.size());
    // A generated function calls only from a frame, so a link register that points to one says nothing new.
    const auto is_generated = [&](size_t i) { return walk.frames[i].binary == symbols::BinaryId::kNone; };
    if (walk.frames.size() > 2 && arch::IsFromLinkRegister(walk.frames[1].offset) && is_generated(0) &&
        is_generated(1)) {
      walk.frames.erase(walk.frames.begin() + 1);
      without_rule_.erase(without_rule_.begin() + 1);
    }
    if (!trailer.frames.empty()) PutScriptFrames(snapshot, trailer, walk);
    without_rule_.clear();
    work_.Mark(walk);
  }

  void Ask(const unwind::CodePoint& point, const Ticket& ticket) override {
    const bool placed = point.runtime && point.runtime->position == kHasPlace;
    const Placed* where = placed ? &places_.at(point.runtime->hint) : nullptr;
    const FunctionName* name = target_.host.names().Find(placed ? where->key : point.offset);
    if (name == nullptr) return;
    Answer(ticket, {{*name}});
    if (placed) ReadLater(ticket, *name, where->place);
  }

 private:
  struct Placed {
    uint64_t key = 0;
    Place place;
  };

  // A frame is joined to what BPF saw by the address of its frame record.
  void PutScriptFrames(const unwind::UserSnapshot& snapshot, const Trailer& trailer, unwind::Walk& walk) {
    static thread_local std::vector<unwind::CodePoint> merged;
    merged.clear();
    unwind::StackMemory memory(snapshot);
    const auto address_of = [&](const auto& seen) { return snapshot.registers[kAbiStackPointer] + seen.stack_offset; };
    auto seen = trailer.frames.begin();
    for (size_t i = 0; i < walk.frames.size(); ++i) {
      const unwind::CodePoint& frame = walk.frames[i];
      const bool generated = frame.binary == symbols::BinaryId::kNone;
      if (!generated || i + 1 == walk.frames.size()) merged.push_back(frame);
      if (!without_rule_[i] || i + 1 == walk.frames.size()) continue;
      const uint64_t record = walk.frames[i + 1].sp - unwind::kFrameRecordSize;
      while (seen != trailer.frames.end() && address_of(*seen) < record) ++seen;
      if (seen != trailer.frames.end() && address_of(*seen) == record) {
        if (seen->code != 0)
          merged.push_back(ScriptFrame(seen->key, PlaceOf(*seen, frame, i > 0, record, trailer, memory)));
        if (++seen == trailer.frames.end() && trailer.more_frames)
          merged.push_back(target_.host.Marker("[more script frames]"));
      } else if (generated && (seen != trailer.frames.end() || !trailer.more_frames)) {
        // Stubs, and functions that have no frame yet, count as their callers.
        const uint64_t type = memory.Word(record - kAbiV8FrameContext).value_or(0);
        if (record - kAbiV8FrameFunction < frame.sp) continue;
        if (AbiV8IsFrameType(type) == 0 || type == 2 * kWasmFrame) {
          merged.push_back(frame);
        } else if (type / 2 == layout_->regexp_frame) {
          merged.push_back(target_.host.Marker("[regular expression]"));
        }
      }
    }
    walk.frames.swap(merged);
  }

  std::optional<Place> PlaceOf(const AbiScriptFrame& seen, const unwind::CodePoint& frame, bool in_call,
                               uint64_t record, const Trailer& trailer, unwind::StackMemory& memory) const {
    const bool from_link_register = arch::IsFromLinkRegister(frame.offset);
    if (frame.binary == symbols::BinaryId::kNone) {
      const uint64_t pc = frame.offset + (in_call ? 1 : 0) + (from_link_register ? 1 : 0);
      const uint64_t print = pc == trailer.facts[kAbiV8TopWord] ? trailer.facts[kAbiV8TopWordPrint] : seen.position;
      return Place{.function = seen.code, .pc = pc, .code_print = static_cast<uint32_t>(print), .in_call = in_call};
    }
    // The interpreter saves its offset only when it calls.
    if (!in_call || from_link_register || !target_.host.lines()) return std::nullopt;
    return Place{
        .function = seen.code,
        .bytecode = memory.Word(record - kFrameBytecode).value_or(0),
        .bytecode_offset = static_cast<uint32_t>(memory.Word(record - kFrameBytecodeOffset).value_or(0) >> 32)};
  }

  unwind::CodePoint ScriptFrame(uint64_t key, const std::optional<Place>& place) {
    if (key == 0 || !place) return {.offset = key, .runtime = {{.shared = true}}};
    places_.push_back({key, *place});
    const uint64_t within = uint64_t{place->code_print} << 32 | place->bytecode_offset;
    // A place whose objects a collection has moved cannot be read. Their new addresses make a new place.
    const uint64_t objects = AbiMix(AbiMix(key, place->function), place->bytecode);
    return {.offset = AbiMix(AbiMix(objects, place->pc * 2 + (place->in_call ? 1 : 0)), within),
            .runtime = {{.position = kHasPlace, .hint = places_.size() - 1}}};
  }

  void Answer(const Ticket& ticket, const std::vector<SourceFrame>& found) const {
    std::vector<unwind::RuntimeFrame> frames;
    for (const SourceFrame& each : found) {
      unwind::RuntimeFrame& frame = frames.emplace_back(Describe(each.function));
      frame.kind = FrameKind::kScript;
      frame.inlined = &each != &found.back();
      frame.line = each.line;
      if (target_.host.lines()) frame.file = each.function.file;
    }
    target_.host.Answer(ticket, frames);
  }

  // It takes several jobs to count a long script's lines, or to outlast a collection.
  void ReadLater(const Ticket& ticket, const FunctionName& name, const Place& place, int jobs_left = 64) {
    const auto job = [=, this, layout = layout_,
                      lines = target_.host.lines() ? lines_ : nullptr](TargetMemory& memory) {
      const Heap heap(memory, *layout);
      std::vector<SourceFrame> found = ReadPlace(heap, place, lines.get());
      const bool unfinished = lines && lines->TakeUnfinished();
      const bool disturbed = heap.met_moved_object();
      const bool sound = !disturbed && !found.empty() && name.Abbreviates(found.back().function);
      if (!sound && !disturbed) return BlockingJobs::Completion();
      if (sound) found.back().function.name = name.name;
      return BlockingJobs::Completion([=, this, found = std::move(found)] {
        if (sound) Answer(ticket, found);
        if ((unfinished || disturbed) && jobs_left > 0) ReadLater(ticket, name, place, jobs_left - 1);
      });
    };
    target_.host.reads().Submit(target_.program, ticket.time, job);
  }

  Target target_;
  std::shared_ptr<const Layout> layout_;
  CaptureLayout capture_;
  WorkMarks work_;
  std::shared_ptr<SourceLines> lines_ = std::make_shared<SourceLines>();
  std::vector<bool> without_rule_;  // for each frame of the walk in progress
  std::vector<Placed> places_;      // of the last walk, whose frames are asked for before the next
};

Result<std::unique_ptr<Attachment>> Attach(const Target& target) {
  Result<Layout> layout = LayoutOf(*target.module.exports);
  PROFD_TRY(layout);
  return std::make_unique<Node>(target, *std::move(layout));
}

}  // namespace

const Language kLanguage{"node", kExports, Attach};

}  // namespace profd::runtime::v8
