#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/kernel/kallsyms.h"
#include "daemon/symbols/binaries.h"
#include "profd/api/health.h"
#include "profd/profile/sample.h"

namespace profd::kernel {

enum class KernelStackId : uint32_t { kNone };

enum class StackOrigin : uint8_t {
  kSample,  // the first address is the interrupted instruction
  kWait,    // taken in a BPF hook as the thread resumed, or by the task iterator, which omits __sched functions
  kWaker,   // taken in a BPF hook on sched_waking
};

struct KernelSnapshot {
  MonoTime time;
  std::span<const uint64_t> addresses;  // leaf first, with our own BPF frames still on top
  uint64_t work_function = 0;           // of the work item that is running
  uint64_t thread_function = 0;         // of a kernel thread
  StackOrigin origin = StackOrigin::kSample;
  int8_t softirq = -1;      // the vector being served
  bool in_hardirq = false;  // if BPF knows: it matters only where the stack cannot tell
  bool kernel_thread = false;
  bool in_iowait = false;
  uint32_t task_state = 0;  // the kernel's TASK_* bits when a wait began
};

struct NamedKernelStack {
  // Leaf first, without the frames of BPF hooks and of the scheduler's core, and with "[softirq: VECTOR]" or
  // "[hardirq: HANDLER]" under interrupt work.
  std::span<const FrameId> frames;
  Context context = Context::kTask;
  // Set when the work interrupted a bystander, whose frames are left out: "NET_RX", "timer", "nvme_irq".
  StringId interrupt{};
  StringId owner{};
  StringId work_function{};
  WaitReason reason = WaitReason::kUnknown;  // why a thread with this stack is blocked
  bool provisional = false;                  // debug information may yet add to it
};

// Code that the kernel gained or lost: a BPF program or trampoline, or a whole module.
struct KernelCodeEvent {
  MonoTime time;
  bool loaded = false;
  bool module = false;
  uint64_t address = 0;  // for a module, of its code, or 0
  uint64_t size = 0;
  std::string_view name;
};

// Names kernel stacks. For the collector's thread alone, which only Create blocks.
class KernelStacks {
 public:
  // Frames go into `names`. Both outlive this object. Without `binaries` there is no debug information.
  static std::unique_ptr<KernelStacks> Create(const std::string& kallsyms_path, Dictionary& names,
                                              symbols::Binaries* binaries = nullptr,
                                              const std::vector<std::string>& debug_directories = {});
  virtual ~KernelStacks() = default;

  // A function of the core kernel by its name, also where the compiler added a suffix such as ".isra.0",
  // or a section mark such as "__irqentry_text_start". The name is empty if there is none.
  virtual KernelSymbol Find(std::string_view name) const = 0;

  virtual void OnEvent(const KernelCodeEvent& event) = 0;
  virtual KernelStackId Add(const KernelSnapshot& snapshot) = 0;
  // A stack of one hard-interrupt handler, for time that was measured and not sampled.
  virtual KernelStackId AddHardirq(uint64_t handler, std::string_view name, MonoTime time) = 0;

  // Call Poll when fd() is readable, and after Binaries::Poll.
  virtual int fd() const = 0;
  virtual void Poll() = 0;
  // Whether every stack that was added up to `time` can be named.
  virtual bool Settled(MonoTime time) const = 0;

  // Valid until the next call on this object.
  virtual NamedKernelStack Name(KernelStackId id) = 0;

  virtual std::vector<Feature> Features() const = 0;
  virtual size_t MemoryBytes() const = 0;
  // Every KernelStackId dies, and the dictionary is about to be emptied.
  virtual void ForgetNames() = 0;
};

// The pool that a kernel thread belongs to: "kworker" for "kworker/u8:1", "ksoftirqd" for "ksoftirqd/3".
std::string KernelThreadPool(std::string_view full_name);

}  // namespace profd::kernel
