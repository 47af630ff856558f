#include "daemon/reader/elf/probe_plan.h"

#include <algorithm>
#include <map>

#include "profd/abi/probes.h"

namespace profd::elf {
namespace {

using ProbedFlow = ProbedInstruction::Flow;
using ProbedCode = std::map<uint64_t, ProbedInstruction>;

// Taking a probe off takes the kernel tens of milliseconds.
constexpr size_t kMaxPointsPerFunction = 48;
constexpr int kMaxFollowedParts = 256;
constexpr int kMaxStubInstructions = 6;

std::optional<uint64_t> JumpTargetOf(const ProbedInstruction& instruction) {
  return instruction.flow == ProbedFlow::kCall ? std::nullopt : instruction.target;
}

ProbePoint PointOf(const ProbedInstruction& instruction, uint64_t address, uint64_t file_offset) {
  ProbePoint point{.file_offset = file_offset, .kind = instruction.kind};
  if (instruction.FallsThrough()) point.resumes_at.push_back(file_offset + instruction.size);
  if (instruction.target) point.resumes_at.push_back(file_offset + *instruction.target - address);
  return point;
}

class Disassembly {
 public:
  explicit Disassembly(const FunctionCode& function) : ranges_{function.body} {
    Read(function);
    // Static functions may share a name: the jump to a cold part decides whose it is.
    for (const CodeRange& part : function.cold_parts) {
      const auto enters = [&](const auto& one) { return Holds(part, JumpTargetOf(one.second).value_or(0)); };
      if (std::ranges::any_of(instructions(), enters)) ranges_.push_back(part);
    }
    if (ranges_.size() > 1) Read(function);
  }

  // The cases of a switch are reached through a table. Elsewhere, what is not reached could be data.
  const ProbedCode& instructions() const { return switches && !swept.empty() ? swept : reached; }

  const CodeRange* RangeAt(uint64_t address) const {
    const auto found = std::ranges::find_if(ranges_, [&](const CodeRange& range) { return Holds(range, address); });
    return found == ranges_.end() ? nullptr : &*found;
  }

  ProbedCode reached;  // by direct jumps from the entry
  ProbedCode swept;    // from start to end; empty unless all of it is code
  bool switches = false;

 private:
  static bool Holds(const CodeRange& range, uint64_t address) { return address - range.address < range.code.size(); }

  void Read(const FunctionCode& function) {
    reached = Descend(function.body.address);
    if (function.sized) swept = Sweep();
    switches = std::ranges::any_of(reached, [](const auto& one) { return one.second.flow == ProbedFlow::kTableJump; });
  }

  ProbedCode Descend(uint64_t entry) const {
    ProbedCode found;
    std::vector<uint64_t> pending{entry};
    while (!pending.empty()) {
      const uint64_t address = pending.back();
      pending.pop_back();
      const auto instruction = found.contains(address) ? std::nullopt : DecodeAt(address);
      if (!instruction) continue;
      found.emplace(address, *instruction);
      if (instruction->FallsThrough()) pending.push_back(address + instruction->size);
      if (const auto target = JumpTargetOf(*instruction)) pending.push_back(*target);
    }
    return found;
  }

  ProbedCode Sweep() const {
    ProbedCode all;
    for (const CodeRange& range : ranges_) {
      for (uint64_t address = range.address; Holds(range, address);) {
        const auto instruction = DecodeAt(address);
        if (!instruction) return {};
        all.emplace(address, *instruction);
        address += instruction->size;
      }
    }
    const bool sound = std::ranges::all_of(all, [&](const auto& one) {
      const auto target = JumpTargetOf(one.second);
      return !target || RangeAt(*target) == nullptr || all.contains(*target);
    });
    return sound ? all : ProbedCode{};
  }

  std::optional<ProbedInstruction> DecodeAt(uint64_t address) const {
    const CodeRange* range = RangeAt(address);
    if (range == nullptr) return {};
    return DecodeForProbe(address, range->code.substr(address - range->address));
  }

  std::vector<CodeRange> ranges_;
};

bool JumpsThroughPointer(const ProbedInstruction& instruction) {
  return instruction.flow == ProbedFlow::kTableJump || (instruction.flow == ProbedFlow::kJump && !instruction.target);
}

// As in the PLT, where a landing pad and the loading of the pointer may come first.
bool IsStub(const CodeRange& range) {
  size_t at = 0;
  for (int count = 0; count < kMaxStubInstructions; ++count) {
    const auto instruction = DecodeForProbe(range.address + at, range.code.substr(at));
    if (!instruction || instruction->flow != ProbedFlow::kNext) return instruction && JumpsThroughPointer(*instruction);
    at += instruction->size;
  }
  return false;
}

}  // namespace

ProbePlan PlanProbes(const FunctionCode& function) {
  const Disassembly code(function);
  const uint64_t start = function.body.address;
  ProbePlan plan{.start = function.body.file_offset, .has_other_exits = code.switches};
  // The entry is the first instruction that can take a probe. Every call comes to it with its stack as it was.
  auto first = code.instructions().find(start);
  while (first != code.instructions().end() && !first->second.probeable && first->second.flow == ProbedFlow::kNext) {
    first = code.instructions().find(first->first + first->second.size);
  }
  if (first == code.instructions().end() || !first->second.probeable) {
    plan.problem = "it starts with no instruction that the kernel can probe safely";
    return plan;
  }
  const uint64_t entry = first->first;
  const auto roles_of = [&](uint64_t address, const ProbedInstruction& instruction) {
    uint32_t roles = address == entry ? kProbeEntry : 0;
    const auto target = JumpTargetOf(instruction);
    if (instruction.flow == ProbedFlow::kReturn) roles |= kProbeReturn;
    if (target && *target >= start && *target <= entry) roles |= kProbeLoop;
    if (target ? code.RangeAt(*target) == nullptr : instruction.flow == ProbedFlow::kJump) roles |= kProbeTailCall;
    return instruction.probeable ? roles : 0;
  };

  plan.has_other_exits |= function.sized && code.swept.empty();
  for (const auto& [address, instruction] : code.swept) {
    plan.has_other_exits |= !code.instructions().contains(address) && roles_of(address, instruction) != 0;
  }
  std::set<uint64_t> jumped_to;
  for (const auto& [address, instruction] : code.instructions()) {
    const CodeRange& range = *code.RangeAt(address);
    ProbePoint point = PointOf(instruction, address, range.file_offset + address - range.address);
    point.roles = roles_of(address, instruction);
    if (JumpTargetOf(instruction) && point.roles == 0) jumped_to.insert(point.resumes_at.back());
    // Assembly can also run on into the next function.
    const bool runs_on = !function.sized && instruction.FallsThrough() && !code.RangeAt(address + instruction.size);
    plan.has_other_exits |= instruction.flow == ProbedFlow::kReturn && !instruction.probeable;
    plan.has_other_exits |= runs_on || (point.roles & kProbeTailCall) != 0;
    if (point.roles != 0) plan.points.insert(address == entry ? plan.points.begin() : plan.points.end(), point);
  }
  if (plan.points.size() > kMaxPointsPerFunction) {
    std::erase_if(plan.points, [](const ProbePoint& point) { return (point.roles & (kProbeEntry | kProbeLoop)) == 0; });
    plan.has_other_exits = true;
  }
  for (ProbePoint& point : plan.points) {
    point.resumes_in_loop = std::ranges::any_of(point.resumes_at, [&](uint64_t to) { return jumped_to.contains(to); });
  }
  return plan;
}

std::vector<ProbePoint> FollowExits(uint64_t entry, const std::function<FunctionCode(uint64_t)>& code_from) {
  std::vector<ProbePoint> exits;
  std::set<uint64_t> seen;
  std::vector<uint64_t> pending{entry};
  for (int parts = 0; !pending.empty() && parts < kMaxFollowedParts && exits.size() < kMaxPointsPerFunction;) {
    const uint64_t start = pending.back();
    pending.pop_back();
    if (seen.contains(start)) continue;
    ++parts;
    const Disassembly code(code_from(start));
    for (const auto& [address, instruction] : code.instructions()) {
      if (!seen.insert(address).second) continue;
      const auto target = JumpTargetOf(instruction);
      const bool leaves = target && code.RangeAt(*target) == nullptr;
      const bool unseen = leaves ? IsStub(code_from(*target).body) : JumpsThroughPointer(instruction);
      if (leaves && !unseen) pending.push_back(*target);
      if (!instruction.probeable || (!unseen && instruction.flow != ProbedFlow::kReturn)) continue;
      const CodeRange& range = *code.RangeAt(address);
      exits.push_back(PointOf(instruction, address, range.file_offset + address - range.address));
      exits.back().roles = unseen ? kProbeTailCall : kProbeReturn;
    }
  }
  return exits;
}

std::optional<ProbePoint> PointAt(uint64_t file_offset, std::string_view code) {
  const auto instruction = DecodeForProbe(file_offset, code);
  if (!instruction || !instruction->probeable) return std::nullopt;
  return PointOf(*instruction, file_offset, file_offset);
}

bool Reaches(const FunctionCode& function, uint64_t address) {
  const Disassembly code(function);
  return code.reached.contains(address) || (code.switches && code.RangeAt(address) != nullptr);
}

std::set<uint64_t> AddressesTakenBy(const FunctionCode& resolver) {
  const Disassembly code(resolver);
  std::set<uint64_t> addresses;
  for (const auto& [address, instruction] : code.instructions()) {
    if (instruction.flow == ProbedFlow::kCall && !instruction.target) return {};
    if (instruction.constant) addresses.insert(*instruction.constant);
  }
  return addresses;
}

}  // namespace profd::elf
