#include "daemon/runtime/hotspot/hotspot.h"

#include "daemon/runtime/common/work_marks.h"
#include "daemon/runtime/hotspot/java_walk.h"
#include "daemon/runtime/hotspot/thread_namer.h"

namespace profd::runtime::hotspot {
namespace {

constexpr WorkMarks::Firsts kFirsts = {.collecting = "_ZN18ConcurrentGCThread3runE*",
                                       .compiling = "_ZN13CompileBroker25invoke_compiler_on_methodE*",
                                       .resting = "_ZN14PosixSemaphore4waitE*"};
constexpr auto kExports = std::to_array<std::string_view>({
    "AsyncGetCallTrace",
    "gHotSpotVM*",
    // The collectors' own threads, and then their pauses on the VM thread.
    kFirsts.collecting,
    "_ZN10GangWorker3runE*",
    "_ZN10GangWorker4loopE*",
    "_ZN12GCTaskThread3runE*",
    "_ZN12WorkerThread3runE*",
    "_ZN13VM_XOperation4doitE*",
    "_ZN13VM_ZOperation4doitE*",
    "_ZN16VM_CGC_Operation4doitE*",
    "_ZN16VM_G1CollectFull4doitE*",
    "_ZN17VM_GenCollectFull4doitE*",
    "_ZN18VM_SerialGCCollect4doitE*",
    "_ZN20VM_G1PauseConcurrent4doitE*",
    "_ZN20VM_ParallelGCCollect4doitE*",
    "_ZN21VM_ParallelGCSystemGC4doitE*",
    "_ZN23VM_G1IncCollectionPause4doitE*",
    "_ZN24VM_G1TryInitiateConcMark4doitE*",
    "_ZN25VM_G1CollectForAllocation4doitE*",
    "_ZN26VM_GenCollectForAllocation4doitE*",
    "_ZN29VM_ParallelGCFailedAllocation4doitE*",
    "_ZN29VM_SerialCollectForAllocation4doitE*",
    "_ZN31VM_CollectForMetadataAllocation4doitE*",
    "_ZN31VM_ParallelCollectForAllocation4doitE*",
    kFirsts.compiling,
    kFirsts.resting,
    "_ZN15PlatformMonitor4waitE*",
    "_ZN2os15PlatformMonitor4waitE*",
    "_ZN7Monitor4waitE*",
    "_ZN7Monitor5IWaitE*",
    "_ZN2os17naked_short_sleepE*",
});

unwind::RuntimeFrame StubFrame(std::string_view name) {
  return {.function = std::string(name.empty() ? "stub" : name), .module = "[jvm]", .runtime = true};
}

unwind::RuntimeFrame MethodFrame(const Method& method, uint32_t line, bool inlined) {
  const std::string_view owner = std::string_view(method.name).substr(0, method.name.rfind('.'));
  const size_t dot = owner.rfind('.');
  return {.function = method.name,
          .module = std::string(dot == std::string_view::npos ? "[java]" : owner.substr(0, dot)),
          .file = method.file,
          .line = line,
          .kind = FrameKind::kScript,
          .inlined = inlined,
          .start_line = method.first_line};
}

std::vector<unwind::RuntimeFrame> FramesOf(const Blob& blob, uint32_t position) {
  if (!blob.compiled()) return {StubFrame(blob.stub_name)};
  if (blob.scopes.empty()) return {MethodFrame(blob.methods.front(), position, /*inlined=*/false)};
  std::vector<unwind::RuntimeFrame> frames;
  while (position < blob.scopes.size()) {
    const Blob::Scope& scope = blob.scopes[position];
    frames.push_back(MethodFrame(blob.methods[scope.method], scope.line, /*inlined=*/scope.depth > 0));
    if (scope.depth == 0) break;
    position = scope.caller;
  }
  return frames;
}

class Hotspot final : public Attachment {
 public:
  explicit Hotspot(Target target) : target_(std::move(target)) {}

  const CaptureLayout* Capture() const override { return started_ ? &started_->capture : nullptr; }

  std::optional<bool> Step(unwind::WalkInProgress& walk, const unwind::Code& code, bool interrupted,
                           const Trailer& trailer) override {
    if (code.kind != unwind::Code::Kind::kGenerated || !problem_.empty()) return std::nullopt;
    if (started_ && !Holds(started_->vm->capture.code_cache, code.point.offset)) return std::nullopt;
    if (!started_ || trailer.frames.empty()) return walk.End(unwind::Cut::kRuntimeUnread);
    JavaWalk java(target_, *started_->vm, started_->code, trailer, walk);
    const bool goes_on = java.Run(interrupted);
    if (java.thread() != 0) started_->threads.Saw(walk.snapshot(), java.thread());
    return goes_on;
  }

  void Splice(const unwind::UserSnapshot& snapshot, const Trailer& /*trailer*/, unwind::Walk& walk) override {
    work_.Mark(walk);
    if (started_ || !problem_.empty() || walk.cut != unwind::Cut::kRuntimeUnread) return;
    // The stack waits for the JVM to be read, since walking it again is what tells BPF of the layout.
    if (attempt_.finished && snapshot.time > attempt_.began) StartReading(snapshot.time);
    if (!attempt_.WorthWaiting(target_.program)) return;
    walk.cut = unwind::Cut::kWaiting;
    walk.awaited = snapshot.registers[arch::kProgramCounter];
  }

  void Ask(const unwind::CodePoint& point, const Ticket& ticket) override {
    if (point.offset == kInterpreterKey || point.offset == kCallStubKey) {
      const unwind::RuntimeFrame frame = StubFrame(point.offset == kCallStubKey ? "call_stub" : "Interpreter");
      target_.host.Answer(ticket, {&frame, 1});
    } else if (point.runtime && point.runtime->position == kSentName) {
      const FunctionName* sent = target_.host.names().Find(point.offset);
      if (sent == nullptr) return;
      const unwind::RuntimeFrame frame =
          MethodFrame({.name = MethodName(sent->owner, sent->name)}, 0, /*inlined=*/false);
      target_.host.Answer(ticket, {&frame, 1});
    } else if (const Blob* blob = started_ ? started_->code.Find(point.offset) : nullptr;
               blob != nullptr && point.runtime) {
      target_.host.Answer(ticket, FramesOf(*blob, point.runtime->position));
    }
  }

  bool NamesGeneratedCode() const override { return true; }
  std::string_view Problem() const override { return problem_; }
  size_t MemoryBytes() const override {
    return work_.MemoryBytes() + (started_ ? started_->code.MemoryBytes() + started_->threads.MemoryBytes() : 0);
  }
  void Shrink() override {
    if (started_) started_->code.Clear();
  }

 private:
  struct Started {
    Started(const Target& target, const Vm& read)
        : vm(std::make_shared<const Vm>(read)),
          capture(CaptureLayout::Of(kAbiHotspot, read.capture, /*needs_bias=*/true)),
          code(target, vm),
          threads(target, vm) {
      capture.runtime.wake_for_names = 1;
    }

    std::shared_ptr<const Vm> vm;
    CaptureLayout capture;
    KnownCode code;
    ThreadNamer threads;
  };

  void StartReading(MonoTime time) {
    const auto job = [this, module = target_.module](TargetMemory& memory) -> BlockingJobs::Completion {
      return [this, vm = ReadVm(memory, module)] { OnRead(vm); };
    };
    if (target_.host.reads().Submit(target_.program, time, job)) attempt_ = {MonoNow(), /*finished=*/false};
  }

  void OnRead(const Result<std::optional<Vm>>& vm) {
    // A JVM may be slow to start, and a program can load the library and never start one.
    attempt_.finished = true;
    if (!first_attempt_) first_attempt_ = attempt_.began;
    attempt_.began += std::min<Duration>((attempt_.began - *first_attempt_) / 8, std::chrono::seconds(5));
    if (!vm) {
      problem_ = vm.error().message;
    } else if (const std::optional<Vm>& read = *vm) {
      started_ = std::make_unique<Started>(target_, *read);
    }
  }

  Target target_;
  WorkMarks work_{target_, kExports, kFirsts};
  Attempt attempt_;
  std::optional<MonoTime> first_attempt_;
  std::string problem_;
  std::unique_ptr<Started> started_;
};

Result<std::unique_ptr<Attachment>> Attach(const Target& target) {
  if (target.module.AddressOf("gHotSpotVMStructs") == 0)
    return Fail("this JVM is not HotSpot; use a release of OpenJDK 8 to 25");
  return std::make_unique<Hotspot>(target);
}

}  // namespace

const Language kLanguage{"java", kExports, Attach};

}  // namespace profd::runtime::hotspot
