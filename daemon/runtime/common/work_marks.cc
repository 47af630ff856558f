#include "daemon/runtime/common/work_marks.h"

#include <algorithm>

namespace profd::runtime {

WorkMarks::WorkMarks(const Target& target, std::span<const std::string_view> exports, const Firsts& firsts)
    : target_(target) {
  Work work = Work::kNone;
  for (const std::string_view prefix : exports) {
    if (prefix == firsts.collecting) work = Work::kCollecting;
    if (prefix == firsts.compiling) work = Work::kCompiling;
    if (prefix == firsts.resting) work = Work::kResting;
    if (work == Work::kNone) continue;
    for (const elf::Exports::Symbol& symbol : target.module.exports->symbols) {
      if (symbol.name.starts_with(prefix.substr(0, prefix.size() - 1)))
        functions_.push_back({symbol.address, symbol.size, work});
    }
  }
  std::ranges::sort(functions_, {}, &Function::address);
}

WorkMarks::Work WorkMarks::WorkAt(const unwind::CodePoint& frame) const {
  if (frame.binary != target_.module.binary) return Work::kNone;
  const uint64_t address = target_.module.exports->AddressAt(frame.offset).value_or(0);
  const auto next = std::ranges::upper_bound(functions_, address, {}, &Function::address);
  return next != functions_.begin() && address - next[-1].address < next[-1].size ? next[-1].work : Work::kNone;
}

void WorkMarks::Mark(unwind::Walk& walk) const {
  Work found = Work::kNone;
  auto place = walk.frames.end();
  for (auto frame = walk.frames.begin(); frame != walk.frames.end(); ++frame) {
    if (frame->runtime && frame != walk.frames.begin()) break;  // the first may be a stub that the runtime called
    const Work work = WorkAt(*frame);
    if (work == Work::kResting) return;
    if (work == Work::kNone) continue;
    if (found == Work::kCollecting && work == Work::kCompiling) break;  // a compiler's allocation may collect
    found = work;
    place = frame + 1;
  }
  if (found != Work::kNone)
    walk.frames.insert(place,
                       target_.host.Marker(found == Work::kCollecting ? "[garbage collection]" : "[compilation]"));
}

}  // namespace profd::runtime
