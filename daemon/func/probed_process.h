#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "daemon/func/probe_tables.h"
#include "daemon/process/code_layout.h"
#include "daemon/symbols/binaries.h"

namespace profd::func {

// A process that exits as a whole may be without its main thread for this long.
inline constexpr Duration kThreadsExitWithin = std::chrono::milliseconds(100);

// The code that a process has mapped from files.
class ProbedProcess {
 public:
  explicit ProbedProcess(int32_t pid);

  int32_t pid() const { return pid_; }
  const std::string& program() const { return program_; }
  bool HasExited() const;
  // The kernel ties a uprobe to the main thread's memory, which that thread gives up when it exits.
  bool OutlivesMainThread() const;
  // Adds what has been mapped since. What is known stays, so that callers can be named after the process is gone.
  void Refresh();
  std::vector<symbols::MappedFile> Files() const;
  const process::Mapping* MappingAt(uint64_t address) const;
  std::optional<uint64_t> AddressOf(const symbols::MappedFile& file, uint64_t file_offset) const;

  symbols::MappedFile Describe(const process::Mapping& mapping) const;
  // 0 if it cannot be read.
  uint64_t ReadPointer(uint64_t address) const;

  // For this process alone, though others run the same file.
  Result<ProbeLink> AttachUprobe(bpf_program* program, uint64_t address, uint64_t cookie) const;

 private:
  int32_t pid_;
  std::string program_;
  std::map<uint64_t, process::Mapping> mappings_;  // by end
};

struct CodeAddress {
  const ProbedProcess* process;
  uint64_t address;
};
// Empty where there is no file. Blocks while a reader works.
std::vector<std::string> NameFunctionsAt(const std::vector<CodeAddress>& addresses);

}  // namespace profd::func
