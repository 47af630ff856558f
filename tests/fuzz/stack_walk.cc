#include "daemon/elf/unwind_row.h"
#include "daemon/unwind/walk.h"
#include "tests/fuzz/target.h"

namespace profd::fuzz {
namespace {

// The low bits of an address choose what is there, so that a mutated stack meets every kind of code.
class MadeUpCode : public CodeSource {
 public:
  MadeUpCode() {
    using enum UnwindRule::Kind;
    for (const UnwindRule::Kind kind : {kNormal, kOutermost, kSignalFrame, kGo, kGoStackSwitch}) {
      UnwindRule rule = RuleForDepth(16);
      rule.kind = kind;
      rules_.push_back(rule);
      rule.cfa_register = kFramePointer;
      rule.registers.push_back(SavedBelowCfa(kFramePointer, 16));
      rules_.push_back(rule);
    }
  }

  Code At(uint64_t address) override {
    const size_t choice = address % 16;
    if (choice < rules_.size()) return {.kind = Code::Kind::kFile, .rule = &rules_[choice]};
    if (choice == 15) return {};
    return {.kind = choice % 2 == 0 ? Code::Kind::kFile : Code::Kind::kGenerated, .pending = choice == 14};
  }
  bool HasGeneratedCode() const override { return false; }

 private:
  std::vector<UnwindRule> rules_;
};

void StackWalk(std::string_view input) {
  const std::array<StackRange, 1> ranges = {{{0, std::as_bytes(std::span(input))}}};
  UserSnapshot snapshot{.ranges = ranges, .end = static_cast<CopyEnd>(input.size() % 4)};
  snapshot.registers[kReturnAddress] = LoadAt<uint8_t>(input, 0);
  snapshot.registers[kFramePointer] = LoadAt<uint8_t>(input, 1);
  snapshot.registers[kStackPointer] = LoadAt<uint8_t>(input, 2);
  snapshot.goroutine.sp = LoadAt<uint8_t>(input, 3);
  MadeUpCode code;
  Walk walk;
  WalkStack(snapshot, code, walk);
  Require(walk.frames.size() <= kMaxFrames, "a walk ends");
}

const bool kStackWalk = Register("stack_walk", StackWalk);

}  // namespace
}  // namespace profd::fuzz
