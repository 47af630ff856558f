#pragma once

#include <map>

#include "daemon/func/probed_process.h"
#include "daemon/symbols/find_functions.h"
#include "profd/abi/probed.h"

namespace profd::func {

struct AllocatorPoint {
  AbiAllocatorEntry entry = kAbiNoEntry;
  AbiAllocatorExit exit = kAbiNoExit;
  elf::InstructionClass kind{};
};

struct AllocatorPlan {
  std::map<uint64_t, AllocatorPoint> points;  // by address; none if the process has no malloc that can be found
  bool starts_processes = false;              // as far as can be told
};

// Finds where to probe the allocators of a process: those of its files that define malloc.
class AllocatorFinder {
 public:
  AllocatorFinder();

  // Fails if one of their functions that free cannot be probed.
  Result<AllocatorPlan> Find(const ProbedProcess& process);

 private:
  Result<> AddFile(const ProbedProcess& process, const symbols::MappedFile& file, AllocatorPlan& allocator);
  Result<> AddFunction(const ProbedProcess& process, const symbols::MappedFile& file, const elf::ProbePlan& plan,
                       AbiAllocatorEntry entry, AllocatorPlan& allocator);

  symbols::FunctionFinder finder_;
};

}  // namespace profd::func
