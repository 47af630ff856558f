#include "daemon/unwind/walk.h"

#include <dwarf.h>
#include <gmock/gmock.h>

#include <map>
#include <random>

#include "daemon/runtime/go/stack_switch.h"
#include "daemon/unwind/dwarf_expression.h"
#include "daemon/unwind/plain_step.h"
#include "daemon/unwind/start_function.h"

namespace profd {
namespace {

using testing::ElementsAre;

// A made-up program whose functions are each 0x100 bytes long, and a stack for it.
class Walking : public testing::Test, public unwind::CodeSource {
 protected:
  static constexpr uint64_t kBase = 0x7000'0000;
  static constexpr uint64_t kEntry = 0x1000, kPlain = 0x1100, kFramed = 0x1200, kBare = 0x1300, kSlow = 0x1400;
  static constexpr uint64_t kGo = 0x1500, kSwitch = 0x1600, kJit = 0x2000;

  Walking() {
    const elf::RegisterRule return_address{arch::kProgramCounter, elf::RegisterRule::Kind::kAtCfaOffset, -8};
    const elf::RegisterRule frame_pointer{arch::kFramePointer, elf::RegisterRule::Kind::kAtCfaOffset, -16};
    rules[kEntry] = {.kind = elf::UnwindRule::Kind::kOutermost};
    rules[kPlain] = {.cfa_offset = 16, .registers = {return_address}};
    rules[kFramed] = {
        .cfa_register = arch::kFramePointer, .cfa_offset = 16, .registers = {return_address, frame_pointer}};
    rules[kGo] = {
        .kind = elf::UnwindRule::Kind::kManaged, .cfa_offset = 24, .registers = {return_address, frame_pointer}};
    rules[kSwitch] = {.kind = elf::UnwindRule::Kind::kStackSwitch, .cfa_offset = 8, .registers = {return_address}};
  }

  unwind::Code At(uint64_t address) override {
    if (address < kEntry || address >= kJit + 0x100) return {};
    if (address >= kJit) return {.kind = unwind::Code::Kind::kGenerated, .point = {.offset = address}};
    const auto rule = rules.find(address & ~uint64_t{0xff});
    return {.kind = unwind::Code::Kind::kFile,
            .pending = (address & ~uint64_t{0xff}) == kSlow,
            .point = {symbols::BinaryId{1}, address},
            .rule = rule == rules.end() ? nullptr : &rule->second,
            .overdue = overdue};
  }
  bool HasGeneratedCode() const override { return has_generated_code; }

  static uint64_t Slot(uint64_t index) { return kBase + index * unwind::kWordSize; }

  // The functions on the stack, leaf first.
  std::vector<uint64_t> From(uint64_t pc, uint64_t frame_pointer, const std::vector<uint64_t>& words) {
    const unwind::StackRange range{kBase, std::as_bytes(std::span(words))};
    snapshot.ranges = {&range, 1};
    snapshot.registers[arch::kProgramCounter] = pc;
    snapshot.registers[arch::kStackPointer] = kBase;
    snapshot.registers[arch::kFramePointer] = frame_pointer;
    runtime::go::StackSwitches go;
    unwind::WalkStack(snapshot, *this, walk, &go);
    CompareWithPlainWalk();
    snapshot.ranges = {};
    std::vector<uint64_t> functions;
    functions.reserve(walk.frames.size());
    for (const unwind::CodePoint& frame : walk.frames) functions.push_back(frame.offset & ~uint64_t{0xff});
    return functions;
  }

  // Wherever the quick walk finishes, it must give the same stack.
  void CompareWithPlainWalk() {
    std::vector<uint64_t> addresses;
    std::vector<uint64_t> stack_pointers;
    const auto step_at = [&](uint64_t address, uint64_t sp) {
      stack_pointers.push_back(sp);
      return unwind::PlainStep::Of(At(addresses.emplace_back(address)).rule);
    };
    if (!unwind::WalkPlainStack(snapshot, step_at)) return;
    plain_walks += addresses.size() > 2 ? 1 : 0;
    EXPECT_EQ(walk.cut, unwind::Cut::kNone);
    EXPECT_TRUE(std::ranges::equal(addresses, walk.frames, {}, {}, &unwind::CodePoint::offset));
    EXPECT_TRUE(std::ranges::equal(stack_pointers, walk.frames, {}, {}, &unwind::CodePoint::sp));
  }

  bool has_generated_code = false;
  bool overdue = false;
  int plain_walks = 0;
  std::map<uint64_t, elf::UnwindRule> rules;
  unwind::UserSnapshot snapshot;
  unwind::Walk walk;
};

TEST_F(Walking, ACallThatEndsItsFunctionBelongsToThatFunction) {
  EXPECT_THAT(From(kPlain, 0, {0, kPlain + 0x100, 0, kEntry + 5}), ElementsAre(kPlain, kPlain, kEntry));
  EXPECT_EQ(walk.cut, unwind::Cut::kNone);
}

TEST_F(Walking, SoDoesASystemCall) {
  snapshot.in_syscall = true;
  EXPECT_THAT(From(kPlain + 0x100, 0, {0, kEntry + 5}), ElementsAre(kPlain, kEntry));
}

TEST_F(Walking, AZeroOnTheStackIsNotTheThreadsEntry) {
  From(kPlain, 0, {0, 0});
  EXPECT_EQ(walk.cut, unwind::Cut::kBadFrame);
  snapshot.has_holes = true;
  From(kPlain, 0, {0, 0});
  EXPECT_EQ(walk.cut, unwind::Cut::kNotResident);
}

TEST_F(Walking, AStackThatLeavesItsCopySaysWhyTheCopyEnded) {
  for (const auto& [end, cut] : {std::pair(unwind::CopyEnd::kCap, unwind::Cut::kCap),
                                 std::pair(unwind::CopyEnd::kRingFull, unwind::Cut::kRingFull),
                                 std::pair(unwind::CopyEnd::kUnknownTop, unwind::Cut::kUnknownTop)}) {
    snapshot.end = end;
    EXPECT_THAT(From(kPlain, 0, {0, kPlain + 5}), ElementsAre(kPlain, kPlain));
    EXPECT_EQ(walk.cut, cut);
  }
}

TEST_F(Walking, FramePointersContinueAStackPastItsCopy) {
  const std::vector<unwind::FrameLink> links = {{Slot(100), Slot(200), kFramed + 5}, {Slot(200), 0, kEntry + 5}};
  snapshot.links = links;
  snapshot.end = unwind::CopyEnd::kCap;
  EXPECT_THAT(From(kFramed, Slot(0), {Slot(100), kFramed + 5}), ElementsAre(kFramed, kFramed, kFramed, kEntry));
  EXPECT_EQ(walk.cut, unwind::Cut::kNone);
}

TEST_F(Walking, GeneratedAndNativeCodeAlternate) {
  EXPECT_THAT(From(kJit, Slot(0), {Slot(4), kPlain + 5, 0, kJit + 5, 0, kEntry + 5}),
              ElementsAre(kJit, kPlain, kJit, kEntry));
  EXPECT_EQ(walk.cut, unwind::Cut::kNone);
  EXPECT_THAT(From(kJit, 42, {0, kEntry + 5}), ElementsAre(kJit));
  EXPECT_EQ(walk.cut, unwind::Cut::kNoFramePointer);
}

TEST_F(Walking, GeneratedCodeThatHasOnlyPushedTheFramePointerKeepsItsCaller) {
  EXPECT_THAT(From(kJit, Slot(2), {Slot(2), kFramed + 5, 0, kEntry + 5}), ElementsAre(kJit, kFramed, kEntry));
}

TEST_F(Walking, AStaleReturnAddressInAGeneratedFrameIsNoCaller) {
  EXPECT_THAT(From(kJit, Slot(2), {kPlain + 5, kPlain + 5, 0, kEntry + 5}), ElementsAre(kJit, kEntry));
}

TEST_F(Walking, ACallersFramePointerIsNotUsedToSkipFrames) {
  EXPECT_THAT(From(kBare, Slot(4), {0, kPlain + 5, 0, kFramed + 5, 0, kEntry + 5}), ElementsAre(kBare));
  EXPECT_EQ(walk.cut, unwind::Cut::kNoUnwindData);
  EXPECT_THAT(From(kBare, Slot(2), {0, 0, 0, kEntry + 5}), ElementsAre(kBare, kEntry));
}

TEST_F(Walking, NorIsThatOfACallerWhoseRuleCountsFromTheStackPointer) {
  rules[kFramed].cfa_register = arch::kStackPointer;
  rules[kFramed].cfa_offset = 32;
  EXPECT_THAT(From(kBare, Slot(4), {0, kFramed + 5, 0, 0, 0, kEntry + 5}), ElementsAre(kBare));
  EXPECT_EQ(walk.cut, unwind::Cut::kNoUnwindData);
  // This return address is stale: that function's frame would be elsewhere.
  EXPECT_THAT(From(kBare, Slot(2), {0, kFramed + 5, 0, kEntry + 5}), ElementsAre(kBare, kEntry));
}

TEST_F(Walking, AFileThatIsSlowToReadIsNotSaidToLackUnwindData) {
  overdue = true;
  EXPECT_THAT(From(kBare, 0, {0, 0}), ElementsAre(kBare));
  EXPECT_EQ(walk.cut, unwind::Cut::kOverdue);
}

TEST_F(Walking, NorDoesGeneratedCodeElsewhereExcuseSkippingThem) {
  has_generated_code = true;
  EXPECT_THAT(From(kBare, Slot(2), {0, kFramed + 5, 0, kEntry + 5}), ElementsAre(kBare));
  EXPECT_EQ(walk.cut, unwind::Cut::kNoUnwindData);
}

TEST_F(Walking, ARuntimesStubMayHoldStaleReturnAddresses) {
  has_generated_code = true;
  for (const uint64_t caller : {kJit, kBare}) {
    EXPECT_THAT(From(kBare, Slot(2), {0, kFramed + 5, Slot(4), caller + 5, 0, kEntry + 5}),
                ElementsAre(kBare, caller, kEntry));
  }
}

TEST_F(Walking, ASignalFrameNeedsNoUnwindData) {
  std::vector<uint64_t> words(40);
  constexpr size_t kSaved = 2 + offsetof(ucontext_t, uc_mcontext) / unwind::kWordSize;
  words[1] = kBare + 5;
  words[2] = 7;
  words[kSaved + REG_CSGSFS] = 0x33;
  words[kSaved + REG_RIP] = kPlain;  // its first byte, and so not a return address
  words[kSaved + REG_RSP] = Slot(38);
  words[39] = kEntry + 5;
  EXPECT_THAT(From(kPlain, 0, words), ElementsAre(kPlain, kBare, kPlain, kEntry));
}

TEST_F(Walking, GosSystemStackLeadsToTheFunctionThatSwitchedToIt) {
  const std::vector<uint64_t> words = {kEntry + 5, 0, 0, 0, kGo + 5, 0, 0, kEntry + 5};
  const uint64_t frame_before_the_stack_moved = Slot(1000);
  snapshot.saved_frame = {.sp = Slot(4), .pc = kSwitch};
  EXPECT_THAT(From(kSwitch, frame_before_the_stack_moved, words), ElementsAre(kSwitch, kGo, kEntry));
  snapshot.saved_frame = {.sp = Slot(5), .pc = kGo + 5};
  EXPECT_THAT(From(kSwitch, frame_before_the_stack_moved, words), ElementsAre(kSwitch, kGo, kEntry));
}

TEST_F(Walking, AWalkWaitsForRulesThatAreBeingRead) {
  EXPECT_THAT(From(kPlain, 0, {0, kSlow + 5}), ElementsAre(kPlain, kSlow));
  EXPECT_EQ(walk.cut, unwind::Cut::kWaiting);
  EXPECT_EQ(walk.awaited, kSlow + 4);
}

TEST_F(Walking, AFrameThatIsItsOwnCallerEndsTheStack) {
  From(kFramed, Slot(0), {Slot(0), kFramed + 5});
  EXPECT_EQ(walk.cut, unwind::Cut::kBadFrame);
  EXPECT_LE(walk.frames.size(), 2);
}

TEST_F(Walking, AGarbageStackIsCompleteOnlyAtAnEntry) {
  std::mt19937_64 random(3);
  for (int round = 0; round < 2000; ++round) {
    std::vector<uint64_t> words(32);
    for (uint64_t& word : words) word = random() % 2 == 0 ? Slot(random() % 40) : kEntry + random() % 0x1200;
    const std::vector<uint64_t> functions = From(words[0], words[1], words);
    ASSERT_EQ(walk.cut == unwind::Cut::kNone, !functions.empty() && functions.back() == kEntry);
  }
}

TEST_F(Walking, TheQuickWalkAgreesWithTheFullOne) {
  std::mt19937_64 random(4);
  const auto any_code = [&] { return std::to_array({kEntry, kPlain, kFramed, kGo})[random() % 4] + 5; };
  for (int round = 0; round < 2000; ++round) {
    std::vector<uint64_t> words(16);
    for (uint64_t& word : words) word = random() % 3 == 0 ? Slot(random() % 20) - 2 * unwind::kWordSize : any_code();
    From(any_code(), Slot(random() % 16), words);
  }
  EXPECT_GT(plain_walks, 100);
}

TEST_F(Walking, MorestackWithNoGoroutineIsTheRootOfTheScheduler) {
  rules[kSwitch].registers = {{.target = arch::kProgramCounter}};
  EXPECT_THAT(From(kPlain, 0, {0, kSwitch + 5, kGo + 5}), ElementsAre(kPlain, kSwitch));
  EXPECT_EQ(walk.cut, unwind::Cut::kNone);
}

std::optional<uint64_t> ValueOf(const std::vector<elf::DwarfOp>& expression, uint64_t pc = 0) {
  const std::array<uint64_t, 1> words = {0x1122334455667788};
  const unwind::StackRange range{0x100, std::as_bytes(std::span(words))};
  unwind::StackMemory memory({.ranges = {&range, 1}});
  arch::Registers registers{};
  registers[arch::kStackPointer] = 0x100;
  registers[arch::kProgramCounter] = pc;
  return unwind::Evaluate(expression, unwind::FrameRegisters(registers), memory, std::nullopt);
}

TEST(DwarfExpression, FindsTheFrameOfAPltStubBeforeAndAfterItsPush) {
  const std::vector<elf::DwarfOp> plt = {{DW_OP_breg7, 8}, {DW_OP_breg16}, {DW_OP_lit15}, {DW_OP_and}, {DW_OP_lit11},
                                         {DW_OP_ge},       {DW_OP_lit3},   {DW_OP_shl},   {DW_OP_plus}};
  EXPECT_EQ(ValueOf(plt, 0x1026), 0x108);
  EXPECT_EQ(ValueOf(plt, 0x102b), 0x110);
}

TEST(DwarfExpression, ReadsMemoryBranchesAndReordersItsStack) {
  EXPECT_EQ(ValueOf({{DW_OP_breg7}, {DW_OP_deref_size, 2}}), 0x7788);
  EXPECT_EQ(ValueOf({{DW_OP_lit5}, {DW_OP_lit1}, {DW_OP_bra, 4}, {DW_OP_neg}}), 5);
  EXPECT_EQ(ValueOf({{DW_OP_lit1}, {DW_OP_lit9}, {DW_OP_swap}, {DW_OP_minus}}), 8);
  EXPECT_EQ(ValueOf({{DW_OP_lit1}, {DW_OP_lit9}, {DW_OP_lit4}, {DW_OP_rot}, {DW_OP_minus}, {DW_OP_minus}}), 12);
}

TEST(DwarfExpression, AHostileOneGivesNoValue) {
  EXPECT_FALSE(ValueOf({{DW_OP_skip, 0}}));
  EXPECT_FALSE(ValueOf({{DW_OP_lit1}, {DW_OP_skip, 0}}));
  EXPECT_FALSE(ValueOf({{DW_OP_plus}}));
  EXPECT_FALSE(ValueOf({{DW_OP_lit1}, {DW_OP_lit0}, {DW_OP_div}}));
  EXPECT_FALSE(ValueOf({{DW_OP_breg7, 1}, {DW_OP_deref}}));
  EXPECT_FALSE(ValueOf({{DW_OP_bregx, 1000}}));
}

// Frames are "module:function", outermost first; a function with a "+" has no name.
std::string StartOf(const std::vector<std::string>& outermost_first) {
  Dictionary names;
  std::vector<FrameId> frames;
  for (const std::string& text : outermost_first) {
    const size_t colon = text.find(':');
    frames.insert(frames.begin(), names.Intern(Frame{.function = names.Intern(text.substr(colon + 1)),
                                                     .module = names.Intern(text.substr(0, colon)),
                                                     .unnamed = text.find("+0x") != std::string::npos}));
  }
  return std::string(names[unwind::StartFunction(frames, names)]);
}

TEST(StartFunction, IsTheFirstFunctionPastTheThreadLibrary) {
  EXPECT_EQ(StartOf({"libc.so.6:clone3", "libc.so.6:start_thread", "app:worker", "app:step"}), "worker");
  EXPECT_EQ(StartOf({"app:__clone3", "app:start_thread", "app:worker"}), "worker");
  EXPECT_EQ(
      StartOf({"libc.so.6:+0x1", "libc.so.6:+0x2", "libstdc++.so.6:+0x3", "app:std::thread::_M_run", "app:Serve"}),
      "Serve");
  EXPECT_EQ(StartOf({"libc.so.6:clone3", "libc.so.6:start_thread", "app:+0x1", "app:step"}), "");
  EXPECT_EQ(StartOf({"app:_start", "libc.so.6:__libc_start_main", "app:main"}), "");
}

}  // namespace
}  // namespace profd
