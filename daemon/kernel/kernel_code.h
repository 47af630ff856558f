#pragma once

#include <string>

#include "daemon/kernel/loadable_code.h"
#include "profd/base/blocking_jobs.h"

namespace profd::kernel {

// The owner of code in the modules' address range that no module is known to have held at the time.
inline constexpr std::string_view kUnknownModule = "[unknown module]";

// Names every kernel address, and reads kallsyms again for a new module, or an address that it cannot name.
class KernelCode {
 public:
  KernelCode(const std::string& kallsyms_path, const std::vector<std::string>& debug_directories);

  const KernelSymbolTable& core() const { return core_; }
  bool InCore(uint64_t address) const;
  // The views are valid until the next OnEvent or Poll.
  KernelLocation At(uint64_t address, MonoTime epoch) const;
  MonoTime EpochOf(MonoTime time) const { return loadable_.EpochOf(time); }
  void OnEvent(const KernelCodeEvent& event);

  // Says that an address which was seen at `time` will be asked for.
  void Want(uint64_t address, MonoTime time);
  int fd() const { return jobs_.fd(); }
  void Poll();
  bool Settled(MonoTime time = MonoTime::max()) const { return !wanted_since_ || time < *wanted_since_; }

  Feature Describe() const;
  size_t MemoryBytes() const { return core_.MemoryBytes() + loadable_.MemoryBytes(); }

 private:
  // A few reads may come at once; after those they are spaced out, so that modules which come and go all the time cost
  // little. An `optional` one leaves half of the few to the others. Does nothing while a read is outstanding.
  void Reread(bool optional);
  void StartDueRead();
  void OnReread(Result<Kallsyms> kallsyms);

  KernelSymbolTable core_;
  KernelDebugFile core_debug_;
  LoadableCode loadable_;
  std::string problem_;  // why there are no names

  std::function<Result<Kallsyms>()> read_modules_;
  BlockingJobs jobs_{{.thread_name = "profd-kallsyms", .patience = std::chrono::seconds(1)}};
  MonoTime paid_until_;  // each read moves this on by the spacing
  enum class Read : uint8_t { kNone, kWaiting, kStarted } read_ = Read::kNone;
  MonoTime last_module_load_ = MonoTime::min();
  std::optional<MonoTime> last_reread_;      // when it began
  std::optional<MonoTime> wanted_since_;     // the earliest time that waits for a read
  MonoTime wanted_until_ = MonoTime::min();  // and the latest
};

}  // namespace profd::kernel
