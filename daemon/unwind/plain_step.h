#pragma once

#include <algorithm>
#include <cstring>

#include "daemon/unwind/machine_state.h"

namespace profd::unwind {

// What nearly every unwind rule comes to when only the stack pointer, the frame pointer and the return address matter.
// It is small enough to cache with its site.
struct PlainStep {
  enum class Kind : uint8_t { kNotPlain, kFromStackPointer, kFromFramePointer, kInLinkRegister, kOutermost };
  Kind kind = Kind::kNotPlain;
  uint16_t frame_pointer_depth = 0;  // below the CFA, or 0 if it is unchanged
  uint32_t cfa_offset = 0;

  // Where a call pushes it, or else in the frame record.
  uint64_t return_address_depth() const {
    return arch::kCallPushes > 0 ? arch::kCallPushes : frame_pointer_depth - kWordSize;
  }

  // `rule` may be null.
  static PlainStep Of(const elf::UnwindRule* rule);
};

// Finishes a stack that has only plain steps and lies in one range, as most do, and gives up on any other: WalkStack
// then starts again. `step_at` is given each frame's address and stack pointer in turn, leaf first, and returns its
// PlainStep.
template <typename StepAt>
bool WalkPlainStack(const UserSnapshot& snapshot, StepAt step_at) {
  constexpr uint64_t kPrefetchDistance = 768;  // the copy is in the ring, and cold
  if (snapshot.ranges.empty()) return false;
  const StackRange stack = snapshot.ranges.front();
  const auto word_at = [&](uint64_t offset) {
    uint64_t word = 0;
    std::memcpy(&word, &stack.bytes[offset], sizeof(word));
    return word;
  };
  uint64_t sp = snapshot.registers[arch::kStackPointer];
  uint64_t frame_pointer = snapshot.registers[arch::kFramePointer];
  uint64_t address = LeafAddress(snapshot);
  for (size_t frames = 0; frames < kMaxFrames; ++frames) {
    const PlainStep step = step_at(address, sp);
    if (step.kind == PlainStep::Kind::kNotPlain) return false;
    if (step.kind == PlainStep::Kind::kOutermost) return true;
    if (arch::kHasLinkRegister && step.kind == PlainStep::Kind::kInLinkRegister) {
      if (frames > 0) return false;
      address = arch::WithoutSignature(snapshot.registers[arch::kReturnColumn]) - 1;
      sp += step.cfa_offset;
      continue;
    }
    const uint64_t cfa = (step.kind == PlainStep::Kind::kFromStackPointer ? sp : frame_pointer) + step.cfa_offset;
    const uint64_t top = cfa - stack.address;
    if (cfa <= sp || top > stack.bytes.size() || top < std::max<uint64_t>(kWordSize, step.frame_pointer_depth)) {
      return false;
    }
    __builtin_prefetch(&stack.bytes[std::min(top + kPrefetchDistance, stack.bytes.size() - 1)]);
    if (step.frame_pointer_depth != 0) frame_pointer = word_at(top - step.frame_pointer_depth);
    address = arch::WithoutSignature(word_at(top - step.return_address_depth())) - 1;
    sp = cfa;
  }
  return false;
}

}  // namespace profd::unwind
