#pragma once

#include <vector>

#include "daemon/runtime/common/language.h"

namespace profd::runtime {

// Tells from a runtime's own functions that it is collecting garbage or compiling, and puts a marker into the stack.
class WorkMarks {
 public:
  // Each list ends where the next begins, within Language::exports. Names are prefixes, and end in '*'.
  struct Firsts {
    std::string_view collecting;
    std::string_view compiling;
    std::string_view resting;  // inside which a thread is doing neither; may be empty
  };

  WorkMarks(const Target& target, std::span<const std::string_view> exports, const Firsts& firsts);

  // The outermost such function inside the innermost script frame decides.
  void Mark(unwind::Walk& walk) const;
  size_t MemoryBytes() const { return functions_.size() * sizeof(Function); }

 private:
  enum class Work : uint8_t { kNone, kCollecting, kCompiling, kResting };
  struct Function {
    uint64_t address = 0;
    uint64_t size = 0;
    Work work = Work::kNone;
  };

  Work WorkAt(const unwind::CodePoint& frame) const;

  const Target& target_;
  std::vector<Function> functions_;  // by address
};

}  // namespace profd::runtime
