#pragma once

#include "daemon/runtime/hotspot/known_code.h"
#include "daemon/runtime/hotspot/machine.h"

namespace profd::runtime::hotspot {

// The keys of frames that are in no blob of their own. Any other is BPF's, with a scope or a line as its position.
enum FixedKey : uint64_t { kUnnamedKey, kInterpreterKey, kCallStubKey };
// The position of a frame whose key is that of a name which BPF has sent.
inline constexpr uint32_t kSentName = UINT32_MAX >> 2;

// Walks one run of frames in the code cache, up to the stub through which native code called it.
class JavaWalk {
 public:
  JavaWalk(const Target& target, const Vm& vm, KnownCode& code, const Trailer& trailer, unwind::WalkInProgress& walk);

  // Replaces the walk's last frame with the run. Returns as a Stepper does.
  bool Run(bool interrupted);
  // The JavaThread, once the walk has reached a call stub.
  uint64_t thread() const { return thread_; }

 private:
  // What the frame's callee was. Java code is called from known points alone.
  enum class Callee : uint8_t { kJava, kOther };

  // These add frames, and give the caller's, or nothing if the frame makes no sense.
  std::optional<JavaFrame> Interpreted(const JavaFrame& frame, const unwind::FrameRegisters* top);
  std::optional<JavaFrame> InBlob(const JavaFrame& frame, Callee& callee);
  std::optional<JavaFrame> PastFrozenFrames(const JavaFrame& frame);

  Callers StartAtAnyInstruction(const JavaFrame& frame, bool at_call, Callee& callee);
  bool IsInStub(uint64_t pc);
  // Gives the native frame that called the run.
  std::optional<JavaFrame> Climb(JavaFrame frame, Callee callee);

  const AbiScriptFrame* Seen(uint64_t address, bool method);
  const AbiScriptFrame* MethodOf(uint64_t fp);
  const Blob* Read(const AbiScriptFrame& seen);
  bool IsInJvm(uint64_t return_address);
  void Add(uint64_t key, uint32_t position, const JavaFrame& frame);

  const Target& target_;
  const Vm& vm_;
  KnownCode& code_;
  const Trailer& trailer_;
  unwind::WalkInProgress& walk_;
  unwind::StackMemory& memory_;
  std::vector<unwind::CodePoint>& frames_;
  std::array<uint16_t, kAbiHotspotSlots> index_{};  // of the trailer's entries, counted from 1
  bool pending_ = false;
  uint64_t thread_ = 0;
};

}  // namespace profd::runtime::hotspot
