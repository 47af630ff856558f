#include "daemon/elf/function_walk.h"

#include <deque>
#include <map>

namespace profd {
namespace {

constexpr size_t kMaxFunctionInstructions = 20'000;
constexpr int64_t kMaxSwitchCases = 512;

class FunctionWalker {
 public:
  FunctionWalker(const ElfFile& file, uint64_t start, const std::function<bool(uint64_t)>& is_other_function)
      : file_(file), start_(start), is_other_function_(is_other_function) {}

  FunctionWalk Run() {
    paths_.push_back({.address = start_});
    while (!paths_.empty() && visited_.size() < kMaxFunctionInstructions) {
      const Path path = paths_.front();
      paths_.pop_front();
      if (Arrive(path)) Step(path);
    }
    walk_.instructions = visited_.size();
    walk_.consistent = walk_.consistent && paths_.empty();
    if (walk_.consistent) MakeRows();
    return std::move(walk_);
  }

 private:
  struct Path {
    uint64_t address = 0;
    FrameState state;
    bool after_call = false;  // which may never return, so that what follows belongs to another path
    uint64_t table = 0;       // the last address formed
    int64_t last_case = -1;   // the last constant compared with
  };
  struct Visit {
    FrameState state;
    uint8_t size = 0;
  };

  // Whether the path leads to a new instruction of this function.
  bool Arrive(const Path& path) {
    if (const auto seen = visited_.find(path.address); seen != visited_.end()) {
      const FrameState& before = seen->second.state;
      if (path.after_call || before.depth == path.state.depth) return false;
      dynamic_ = true;
      if (before.frame == FrameState::kUnknown || path.state.frame == FrameState::kUnknown) walk_.consistent = false;
      return false;
    }
    if (path.address == start_ || !is_other_function_(path.address)) return true;
    if (!path.after_call && path.state.depth != FrameState::kAtEntry) walk_.consistent = false;
    return false;
  }

  void Step(Path path) {
    const std::optional<X86Instruction> decoded = DecodeX86(file_.CodeAt(path.address));
    if (!decoded) {
      walk_.consistent = false;
      return;
    }
    const X86Instruction& instruction = *decoded;
    visited_[path.address] = {path.state, instruction.size};
    path.address += instruction.size;
    const bool padding = instruction.opcode == 0x90 || instruction.opcode == 0x0f1f;
    path.after_call = instruction.IsCall() || (path.after_call && padding);
    NoteOperands(instruction, path);
    if (instruction.IsReturn()) {
      walk_.proves_start = true;
      if (path.state.depth != FrameState::kAtEntry) walk_.consistent = false;
    }
    if (!path.state.Apply(instruction)) {
      walk_.consistent = false;
      return;
    }
    dynamic_ = dynamic_ || path.state.depth == FrameState::kUnknown;
    if (instruction.IsBranch() || instruction.IsDirectJump()) Jump(path, path.address + instruction.immediate);
    if (instruction.IsIndirectJump() && instruction.rm != X86Instruction::kNoRegister) {
      FollowSwitch(path, path.address - instruction.size);
    }
    if (instruction.EndsPath()) return;
    // Paths that are certain go first.
    if (path.after_call) {
      paths_.push_back(path);
    } else {
      paths_.push_front(path);
    }
  }

  void NoteOperands(const X86Instruction& instruction, Path& path) {
    const uint16_t opcode = instruction.opcode;
    if (opcode == 0xe8) walk_.callees.push_back(path.address + instruction.immediate);
    if (instruction.IsCall() && path.state.depth % 16 == 0) walk_.proves_start = true;
    if (opcode == 0x8d && instruction.base == X86Instruction::kRip) {
      path.table = path.address + instruction.displacement;
      if (!file_.CodeAt(path.table).empty()) walk_.addresses_taken.push_back(path.table);
    }
    const bool compares = opcode == 0x3c || opcode == 0x3d || (opcode >> 2 == 0x80 >> 2 && instruction.reg % 8 == 7);
    if (compares) path.last_case = instruction.immediate;
  }

  void Jump(Path path, uint64_t target) {
    path.address = target;
    paths_.push_front(path);
  }

  // A position-independent switch: a bounds check, then a jump through a table of offsets from its own start.
  void FollowSwitch(const Path& path, uint64_t jump) {
    const bool adds_base = StartsWithBytes(file_.CodeAt(jump - 2), {0x01});
    if (!adds_base || path.last_case < 0 || path.last_case >= kMaxSwitchCases) return;
    std::vector<uint64_t> targets;
    for (int64_t index = 0; index <= path.last_case; ++index) {
      targets.push_back(path.table + LoadAt<int32_t>(file_.BytesAt(path.table), index * sizeof(int32_t)));
      if (file_.CodeAt(targets.back()).empty()) return;
    }
    for (const uint64_t target : targets) Jump({.state = path.state, .table = path.table}, target);
  }

  void MakeRows() {
    for (auto [address, visit] : visited_) {
      if (dynamic_ && visit.state.frame != FrameState::kUnknown) visit.state.depth = FrameState::kUnknown;
      WalkedRow* last = walk_.rows.empty() ? nullptr : &walk_.rows.back();
      if (last != nullptr && last->range.end == address && last->state == visit.state) {
        last->range.end += visit.size;
      } else {
        walk_.rows.push_back({{address, address + visit.size}, start_, visit.state});
      }
    }
  }

  const ElfFile& file_;
  uint64_t start_;
  const std::function<bool(uint64_t)>& is_other_function_;
  std::deque<Path> paths_;
  std::map<uint64_t, Visit> visited_;
  bool dynamic_ = false;  // the frame's size varies, as with alloca, so only the frame pointer can be trusted
  FunctionWalk walk_;
};

}  // namespace

FunctionWalk WalkFunction(const ElfFile& file, uint64_t start, const std::function<bool(uint64_t)>& is_other_function) {
  return FunctionWalker(file, start, is_other_function).Run();
}

}  // namespace profd
