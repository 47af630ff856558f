#include "daemon/runtime/hotspot/java_walk.h"

namespace profd::runtime::hotspot {
namespace {

using unwind::Cut;
using unwind::kFrameRecordSize;
using unwind::kWordSize;

// So many frames in a row do not follow from a wrong guess at the first.
constexpr size_t kConvincingFrames = 8;

// 0 if it has no fixed size.
uint64_t FrameSizeOf(const AbiScriptFrame& seen) { return seen.position < 1U << 20 ? seen.position * kWordSize : 0; }

}  // namespace

JavaWalk::JavaWalk(const Target& target, const Vm& vm, KnownCode& code, const Trailer& trailer,
                   unwind::WalkInProgress& walk)
    : target_(target),
      vm_(vm),
      code_(code),
      trailer_(trailer),
      walk_(walk),
      memory_(walk.memory()),
      frames_(walk.frames()) {
  for (size_t i = 0; i < std::min<size_t>(trailer.frames.size(), kAbiMaxScriptFrames); ++i) {
    size_t slot = AbiHotspotSlot(trailer.frames[i].code);
    while (index_[slot] != 0) slot = (slot + 1) % index_.size();
    index_[slot] = i + 1;
  }
}

const AbiScriptFrame* JavaWalk::Seen(uint64_t address, bool method) {
  for (size_t slot = AbiHotspotSlot(address); index_[slot] != 0; slot = (slot + 1) % index_.size()) {
    const AbiScriptFrame& entry = trailer_.frames[index_[slot] - 1];
    if (entry.code == address && (entry.stack_offset == 0) == method) return &entry;
  }
  return nullptr;
}

const AbiScriptFrame* JavaWalk::MethodOf(uint64_t fp) {
  return Seen(memory_.Word(fp - kAbiHotspotMethodSlot).value_or(0), /*method=*/true);
}

const Blob* JavaWalk::Read(const AbiScriptFrame& seen) {
  const KnownCode::Found found = code_.Get(seen, walk_.snapshot().time);
  pending_ = pending_ || found.pending;
  return found.blob;
}

bool JavaWalk::IsInJvm(uint64_t return_address) {
  return !Holds(vm_.capture.code_cache, return_address) &&
         walk_.CodeAt(return_address - 1).point.binary == target_.module.binary;
}

bool JavaWalk::IsInStub(uint64_t pc) {
  const AbiScriptFrame* seen = Seen(pc, /*method=*/false);
  const Blob* blob = seen != nullptr ? Read(*seen) : nullptr;
  return blob != nullptr && !blob->compiled();
}

void JavaWalk::Add(uint64_t key, uint32_t position, const JavaFrame& frame) {
  frames_.push_back({.offset = key, .sp = frame.sp, .runtime = {{position & (UINT32_MAX >> 2)}}});
}

std::optional<JavaFrame> JavaWalk::Interpreted(const JavaFrame& frame, const unwind::FrameRegisters* top) {
  const AbiScriptFrame* seen = frame.fp >= frame.sp ? MethodOf(frame.fp) : nullptr;
  if (seen == nullptr) return std::nullopt;
  if (seen->position != 0) {
    Add(seen->key, kSentName, frame);
  } else if (const Blob* blob = Read(*seen); blob != nullptr && blob->compiled()) {
    const Method& method = blob->methods.front();
    Add(seen->key, method.LineAt(BytecodeOf(frame, memory_, vm_, top) - method.bytecodes.address), frame);
  } else {
    Add(kUnnamedKey, 0, frame);
  }
  JavaFrame caller = CallerAbove(frame.fp + kFrameRecordSize, memory_);
  // There, a callee is put in the room that an interpreted caller has kept for its operands.
  if (arch::kHasLinkRegister && Holds(vm_.capture.interpreter, caller.pc)) return caller;
  caller.sp = memory_.Word(frame.fp - kAbiHotspotSenderSlot).value_or(0);
  return caller;
}

// A virtual thread that is mounted again gets its frames back a few at a time, and the last returns to a stub that
// fetches more. Above it are its arguments, and the frame that mounted it, which has no other code address.
std::optional<JavaFrame> JavaWalk::PastFrozenFrames(const JavaFrame& frame) {
  constexpr uint64_t kMostArguments = 512;
  const uint64_t least = frame.sp + vm_.continuation_entry_size + kFrameRecordSize;
  for (uint64_t end = least; vm_.continuation_entry_size != 0 && end - least < kMostArguments; end += kWordSize) {
    const JavaFrame caller = CallerAbove(end, memory_);
    if (!Holds(vm_.capture.code_cache, caller.pc)) continue;
    frames_.emplace_back(target_.host.Marker("[frames in the heap]")).sp = frame.sp;
    return caller;
  }
  return std::nullopt;
}

std::optional<JavaFrame> JavaWalk::InBlob(const JavaFrame& frame, Callee& callee) {
  const AbiScriptFrame* seen = Seen(frame.pc, /*method=*/false);
  if (seen == nullptr) return std::nullopt;
  const uint64_t size = FrameSizeOf(*seen);
  const Blob* blob = Read(*seen);
  if (blob == nullptr) {
    Add(kUnnamedKey, 0, frame);
    callee = Callee::kOther;
    return size != 0 ? std::optional(CallerAbove(frame.sp + size, memory_)) : std::nullopt;
  }
  if (!blob->compiled()) {
    if (callee == Callee::kJava)
      return blob->stub_name.starts_with("StubRoutines") ? PastFrozenFrames(frame) : std::nullopt;
    if (size == 0 && MethodOf(frame.fp) != nullptr) return std::nullopt;
    Add(seen->key, 0, frame);
    return CallerAbove(size != 0 ? frame.sp + size : frame.fp + kFrameRecordSize, memory_);
  }
  uint32_t offset = seen->stack_offset;
  if (offset >= blob->stubs && !blob->points.empty() && !blob->HasPoint(offset)) {  // deoptimised
    const uint64_t original = memory_.Word(frame.sp + blob->original_pc).value_or(0) - (frame.pc - offset);
    if (original < blob->stubs) offset = original;
  }
  if (callee == Callee::kJava && !blob->points.empty() && !blob->HasPoint(offset)) return std::nullopt;
  Add(seen->key, blob->ScopeAt(offset, vm_.describes_all_code), frame);
  callee = Callee::kJava;
  return CallerAbove(frame.sp + size, memory_);
}

std::optional<JavaFrame> JavaWalk::Climb(JavaFrame frame, Callee callee) {
  while (frames_.size() < unwind::kMaxFrames) {
    if (frame.pc == vm_.call_stub_return) {
      const JavaFrame native = CallerAbove(frame.fp + kFrameRecordSize, memory_);
      if (frame.fp < frame.sp || !IsInJvm(native.pc)) break;
      Add(kCallStubKey, 0, frame);
      thread_ = ThreadOfCallStub(frame, memory_);
      return native;
    }
    // The JVM calls some of its stubs itself.
    if (callee == Callee::kOther && frame.sp % arch::kStackAlignment == 0 && IsInJvm(frame.pc)) return frame;
    const bool interpreted = Holds(vm_.capture.interpreter, frame.pc);
    const std::optional<JavaFrame> caller = interpreted ? Interpreted(frame, nullptr) : InBlob(frame, callee);
    if (!caller || caller->sp <= frame.sp) break;
    if (interpreted) callee = Callee::kJava;
    frame = *caller;
  }
  return std::nullopt;
}

// Adds the innermost frame, and gives its possible callers.
Callers JavaWalk::StartAtAnyInstruction(const JavaFrame& frame, bool at_call, Callee& callee) {
  Interrupted top{walk_.registers(), memory_, at_call};
  if (frames_.empty()) {  // and so not under a signal handler
    const std::string_view code(reinterpret_cast<const char*>(trailer_.facts.data()), sizeof(trailer_.facts));
    top.before = code.substr(0, kAbiHotspotBytesBefore);
    top.after = code.substr(kAbiHotspotBytesBefore);
  }
  callee = Callee::kJava;
  if (Holds(vm_.capture.interpreter, frame.pc)) {
    Callers callers = CallersOfInterpreter(top, vm_);
    if (!callers.empty()) {
      Add(kInterpreterKey, 0, frame);
    } else if (const std::optional<JavaFrame> caller = Interpreted(frame, &walk_.registers())) {
      callers.push_back(*caller);
    }
    return callers;
  }
  const AbiScriptFrame* seen = Seen(frame.pc, /*method=*/false);
  const Blob* blob = seen != nullptr ? Read(*seen) : nullptr;
  if (blob == nullptr) return {};
  Add(seen->key, blob->ScopeAt(seen->stack_offset, vm_.describes_all_code), frame);
  if (blob->compiled()) return CallersOfCompiled(top, blob->prologue, seen->stack_offset, FrameSizeOf(*seen));
  callee = Callee::kOther;
  return CallersOfStub(top, blob->stub_name, FrameSizeOf(*seen), /*own_frame_pointer=*/MethodOf(frame.fp) == nullptr);
}

bool JavaWalk::Run(bool interrupted) {
  unwind::FrameRegisters& registers = walk_.registers();
  JavaFrame first{registers.pc(), registers.sp(), registers.Get(arch::kFramePointer).value_or(0)};
  if (!interrupted) registers.Set(arch::kStackPointer, first.sp += PushedForNativeCall(first, memory_));
  frames_.pop_back();
  const size_t before = frames_.size();
  Callee callee = Callee::kOther;
  // Some stubs call the JVM with no frame of their own.
  const bool unsure = interrupted || IsInStub(first.pc);
  const Callers starts = unsure ? StartAtAnyInstruction(first, /*at_call=*/!interrupted, callee) : Callers{first};
  const size_t certain = frames_.size();
  const bool partial = trailer_.more_frames || walk_.snapshot().end != unwind::CopyEnd::kStackTop;
  // A guess is right if it leads all the way to native code.
  for (const JavaFrame& start : starts) {
    const std::optional<JavaFrame> native = start.sp >= first.sp ? Climb(start, callee) : std::nullopt;
    if (native && !pending_) {
      registers.KeepOnly(native->pc, native->sp, native->fp);
      return true;
    }
    if (!pending_ && partial && frames_.size() >= certain + kConvincingFrames) {
      return walk_.End(trailer_.more_frames ? Cut::kTooDeep : walk_.OffTheCopy());
    }
    frames_.resize(unsure ? certain : std::min(frames_.size(), certain + 1));
    if (pending_) break;
  }
  if (frames_.size() == before) Add(kUnnamedKey, 0, first);
  return pending_ ? walk_.Wait() : walk_.End(Cut::kBetweenFrames);
}

}  // namespace profd::runtime::hotspot
