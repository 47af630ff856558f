#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "daemon/process/process_table.h"
#include "daemon/process/runtime_capture.h"
#include "daemon/unwind/stepper.h"
#include "daemon/unwind/thread_names.h"
#include "profd/api/health.h"

namespace profd::unwind {

// A frame as a runtime names it.
struct RuntimeFrame {
  std::string function;
  std::string module;
  std::string file;
  uint32_t line = 0;
  FrameKind kind = FrameKind::kJit;
  bool inlined = false;
  uint32_t start_line = 0;
  bool runtime = false;  // a stub of the runtime's own
};

// All that the unwinder knows of language runtimes. For the collector's thread, which no call blocks.
class Runtimes {
 public:
  // What the runtimes may use, all of which outlives them.
  struct Services {
    symbols::Binaries& binaries;
    BlockingJobs& jobs;
    budget::MemoryBudget memory;
    ThreadNames& thread_names;
    // Innermost first. There is no answer if there is no name.
    std::function<void(uint32_t ticket, std::span<const RuntimeFrame> frames)> answer;
  };
  using Factory = std::function<std::unique_ptr<Runtimes>(const Services&)>;

  virtual ~Runtimes() = default;

  virtual void Connect(process::RuntimeCapture& capture) = 0;
  virtual void OnFunctionName(const AbiFunctionName& record) = 0;
  // At the first snapshot of a program that we saw start, and that may not live long.
  virtual void Prepare(const process::RunningProgram& program, const UserSnapshot& snapshot) = 0;
  virtual void OnExit(process::ProgramId program, MonoTime time) = 0;

  // Known as soon as any rule or name of the file is. A stack through such a file needs Unwind.
  virtual bool IsRuntime(symbols::BinaryId binary) const = 0;
  // WalkStack, with the runtimes' help, and with their frames put in.
  virtual void Unwind(const std::shared_ptr<process::RunningProgram>& program, const UserSnapshot& snapshot,
                      CodeSource& code, Walk& walk) = 0;
  // The rest of Unwind, for a walk that needed no help. False if the program's runtime has yet to be found.
  virtual bool Splice(process::ProgramId program, const UserSnapshot& snapshot, Walk& walk) = 0;

  // Changes whenever an address in generated code may have got a new name. Never 0, and less than 2^31.
  virtual uint32_t Edition(const process::RunningProgram& program, const UserSnapshot& snapshot) = 0;
  // For the name of a frame that is in no file.
  virtual void Ask(const process::RunningProgram& program, const CodePoint& point, uint32_t ticket, MonoTime time) = 0;
  // Why the program's generated code or script frames have no names. `problem` is empty if nothing is known.
  virtual symbols::BinaryReport Explain(process::ProgramId program, bool script) const = 0;
  // The runtimes that cannot be read.
  virtual std::vector<BinaryGap> Gaps() const = 0;

  // Call after BlockingJobs::Poll.
  virtual void Poll(MonoTime now) = 0;
  // Whether all that was asked up to `time` is answered, or not worth waiting for.
  virtual bool Settled(MonoTime time) const = 0;
  virtual void ForgetTickets() = 0;
  // Without what has a bound of its own.
  virtual size_t MemoryBytes() const = 0;
};

}  // namespace profd::unwind
