#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "daemon/kernel/kernel_stacks.h"
#include "daemon/process/command.h"
#include "daemon/process/process_event.h"
#include "daemon/process/runtime_capture.h"
#include "profd/abi/memory.h"
#include "profd/abi/records.h"

namespace profd::sampler {

inline MonoTime KernelTime(uint64_t nanoseconds) { return MonoTime(Duration(nanoseconds)); }

// A view of one stack record in the ring.
struct StackRecord {
  const AbiStack& head;
  std::span<const uint64_t> kernel;
  std::span<const std::byte> user;  // the bytes of each range in turn
  std::span<const AbiFrameLink> links;
  std::span<const AbiProbedReturn> probed;
  std::span<const std::byte> trailer;

  // Null unless the thread waited for a runtime's global lock, and another had it.
  const AbiHolder* holder() const {
    const auto* start = reinterpret_cast<const AbiTrailer*>(trailer.data());
    return !trailer.empty() && start->holder.tid != 0 ? &start->holder : nullptr;
  }
};

// Whatever the kernel reports. Changes to processes and kernel code come before the stacks that follow them in time.
// Nothing that is passed outlives the call.
class RecordSink {
 public:
  virtual ~RecordSink() = default;
  // Comes first. `capture` lasts as long as the sampler.
  virtual void OnStart(process::RuntimeCapture& /*capture*/) {}
  virtual void OnFunctionName(const AbiFunctionName& /*name*/) {}
  virtual void OnStack(const StackRecord& record) = 0;
  virtual void OnTotals(const AbiTotals& totals) = 0;
  virtual void OnCensus(const AbiCensus& /*part*/) {}
  virtual void OnOomKill(const AbiOomKill& /*kill*/) {}
  virtual void OnCgroup(uint64_t id, std::string_view path) = 0;
  virtual void OnExec(uint64_t /*id*/, const process::Invocation& /*invocation*/) {}
  virtual void OnProcessEvent(const process::ProcessEvent& event) = 0;
  virtual void OnKernelCode(const kernel::KernelCodeEvent& event) = 0;
};

}  // namespace profd::sampler
