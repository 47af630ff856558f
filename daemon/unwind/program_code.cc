#include "daemon/unwind/program_code.h"

#include "daemon/unwind/machine_state.h"
#include "profd/base/file.h"

namespace profd::unwind {

symbols::MappedFile ProgramCode::Describe(const process::Mapping& mapping) const {
  return {.pid = program_.pid,
          .tid = tid_,
          .start = mapping.start,
          .end = mapping.end,
          .device = mapping.file->device,
          .inode = mapping.file->inode,
          .inode_generation = mapping.file->inode_generation,
          .mapped_at = mapping.seen_at,
          .path = mapping.file->path,
          .parent_pid = program_.parent_pid};
}

const process::Mapping* ProgramCode::Search(uint64_t address) {
  const process::Mapping* mapping = program_.space.Find(address, time_);
  if (mapping != nullptr && program_.complete() && program_.space.UnchangedSince(time_)) recent_ = mapping;
  return mapping;
}

Code ProgramCode::At(uint64_t address) {
  const process::Mapping* mapping = MappingAt(address);
  const bool reading = program_.maps == process::RunningProgram::Maps::kReading;
  if (mapping == nullptr || (mapping->may_be_copy && reading)) return {.pending = reading};
  met_possible_copy_ = met_possible_copy_ || mapping->may_be_copy;
  if (!mapping->file) return {.kind = Code::Kind::kGenerated, .point = {.offset = address}};
  if (mapping->binary == symbols::BinaryId::kNone) mapping->binary = binaries_.Open(Describe(*mapping));
  const uint64_t offset = mapping->FileOffsetOf(address);
  const symbols::Lookup<const elf::UnwindRule*> rule = binaries_.RuleAt(mapping->binary, offset);
  if (rule.generated) {
    program_.space.NoteGeneratedCode();
    return {.kind = Code::Kind::kGenerated, .point = {.offset = address}};
  }
  if (rule.wants_mapping) binaries_.Offer(mapping->binary, Describe(*mapping));
  return {.kind = Code::Kind::kFile,
          .pending = rule.pending,
          .point = {mapping->binary, offset},
          .rule = rule.value,
          .overdue = rule.provisional};
}

symbols::Lookup<const elf::UnwindRule*> ProgramCode::FramelessRuleAt(uint64_t address) {
  const process::Mapping* mapping = MappingAt(address);
  if (mapping == nullptr) return {};
  return frameless_->At(program_, tid_, *mapping, address, time_);
}

bool ProgramCode::OpenEarly(const process::Mapping& mapping) {
  constexpr int kMaxOpenedEarly = 48;
  if (program_.opened_early >= kMaxOpenedEarly) return false;
  if (mapping.file && mapping.binary == symbols::BinaryId::kNone) {
    ++program_.opened_early;
    mapping.binary = binaries_.Open(Describe(mapping));
  }
  return true;
}

void ProgramCode::OpenEarly(uint64_t address) {
  if (const process::Mapping* mapping = program_.space.layout().Find(address)) OpenEarly(*mapping);
}

void ProgramCode::OpenAllEarly() {
  constexpr int kMaxLookedAt = 256;
  int looked_at = 0;
  program_.space.layout().ForEach(
      [&](const process::Mapping& each) { return ++looked_at <= kMaxLookedAt && OpenEarly(each); });
}

void ProgramCode::Prefetch(const UserSnapshot& snapshot, uint64_t stack_pointer) {
  constexpr uint64_t kReach = 16 * kKiB;
  constexpr int kMaxAsked = 64;
  StackMemory memory(snapshot);
  int asked = 0;
  // A call, or a frame record, has its return address at an odd word.
  for (uint64_t slot = stack_pointer | kWordSize; slot - stack_pointer < kReach && asked < kMaxAsked;
       slot += 2 * kWordSize) {
    const std::optional<uint64_t> word = memory.ReturnAddressAt(slot);
    if (!word) break;
    if (*word != 0 && At(*word - 1).pending) ++asked;
  }
}

}  // namespace profd::unwind
