#include <algorithm>
#include <array>

#include "daemon/reader/elf/known_stubs.h"
#include "daemon/runtime/go/tables/frame_layout.h"
#include "daemon/runtime/go/tables/go_table.h"

namespace profd::runtime::go {
namespace {

constexpr size_t kMaxGoRows = 64;
constexpr int32_t kMaxGoFrameSize = 1 << 30;

constexpr auto kGoOutermost =
    std::to_array<std::string_view>({"runtime.goexit", "runtime.mcall", "runtime.mstart", "runtime.rt0_go"});
// The runtime makes an interrupted thread seem to have called these.
constexpr auto kGoInjected =
    std::to_array<std::string_view>({"runtime.asyncPreempt", "runtime.sigpanic", "runtime.sigpanic0"});
// Go 1.16 has no flag for them.
constexpr auto kGoSwitches =
    std::to_array<std::string_view>({"runtime.asmcgocall", "runtime.cgocallback", "runtime.systemstack_switch",
                                     "runtime.morestack", "runtime.nanotime1", "runtime.systemstack",
                                     "runtime.walltime", "runtime.walltime1", "runtime.gogo", "runtime.clone"});

elf::UnwindRule::Kind GoRuleKind(const GoFunction& function, bool writes_stack_pointer) {
  const auto among = [&](const auto& names) { return std::ranges::find(names, function.name) != names.end(); };
  const bool starts_program =
      function.name.starts_with("_rt0_") && function.name.find("_lib") == std::string_view::npos;
  if (among(kGoOutermost) || starts_program) return elf::UnwindRule::Kind::kOutermost;
  if (among(kGoInjected)) return elf::UnwindRule::Kind::kSignalFrame;
  return writes_stack_pointer || among(kGoSwitches) ? elf::UnwindRule::Kind::kStackSwitch
                                                    : elf::UnwindRule::Kind::kManaged;
}

// To make up a call on a CPU with a link register, the runtime first pushes that register.
void UndoInjectedCall(elf::UnwindRule& rule) {
  rule.cfa_offset += arch::kStackAlignment;
  for (elf::RegisterRule& saved : rule.registers) {
    if (saved.kind == elf::RegisterRule::Kind::kAtCfaOffset) saved.offset -= arch::kStackAlignment;
  }
  rule.registers.push_back(elf::SavedBelowCfa(arch::kReturnColumn, arch::kStackAlignment));
}

}  // namespace

std::vector<elf::UnwindRow> GoTable::RowsAt(const GoFunction& function, uint64_t address) const {
  const std::vector<GoValue> depths = StackDepths(function);
  if (depths.empty()) return {};
  const elf::AddressRange code{function.range.start, depths.back().range.end};
  const elf::UnwindRule::Kind kind = GoRuleKind(function, WritesStackPointer(function));
  if (kind == elf::UnwindRule::Kind::kOutermost) return {{code, elf::OutermostRule()}};
  // It never returns, so only the goroutine that it works for, if any, can be its caller.
  if (function.name == "runtime.morestack")
    return {{code, {.kind = kind, .registers = {{.target = arch::kProgramCounter}}}}};
  if (function.name.starts_with("runtime.sigreturn") || !code.Contains(address)) {
    return elf::SystemCallStubRows(*file_, address);
  }

  std::vector<elf::UnwindRow> rows;
  const auto framed = std::ranges::find_if(depths, [](const GoValue& depth) { return depth.value > 0; });
  const std::vector<GoSave> saves =
      framed == depths.end() ? std::vector<GoSave>() : SavesInFrame(*file_, framed->range.start, framed->value);
  for (const GoValue& depth : depths) {
    if (depths.size() > kMaxGoRows && depth.range.end <= address) continue;
    if (depth.value < 0 || depth.value > kMaxGoFrameSize || rows.size() > kMaxGoRows) break;
    for (uint64_t at = depth.range.start; at < depth.range.end; at = rows.back().range.end) {
      elf::UnwindRow& row =
          rows.emplace_back(elf::UnwindRow{{at, depth.range.end}, elf::RuleForDepth(depth.value + arch::kCallPushes)});
      row.rule.kind = kind;
      for (const GoSave& save : saves) {
        if (save.from > at) row.range.end = std::min(row.range.end, save.from);
        if (save.from <= at && depth.value > 0) elf::SetRegisterRule(row.rule, save.rule);
      }
      if (arch::kHasLinkRegister && kind == elf::UnwindRule::Kind::kSignalFrame) UndoInjectedCall(row.rule);
    }
  }
  return rows;
}

}  // namespace profd::runtime::go
