#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "daemon/process/process_event.h"
#include "daemon/symbols/binaries.h"
#include "daemon/unwind/runtimes.h"
#include "daemon/unwind/user_snapshot.h"
#include "profd/api/health.h"
#include "profd/profile/dictionary.h"

namespace profd::unwind {

enum class UserStackId : uint32_t { kNone };

struct NamedUserStack {
  std::span<const FrameId> frames;  // leaf first; a cut stack ends in a truncation marker
  std::string_view cut_reason;      // empty if complete
  bool named = true;                // every frame has a name
  bool provisional = false;         // some frame may yet change, as when its inlined calls are read
  StringId start_function{};        // what the thread was created to run, if the stack shows it by name
};

// Turns stack copies into named frames. For the collector's thread alone, which no call ever blocks.
class UserStacks {
 public:
  // Frames go into `names`. Both outlive this object.
  static std::unique_ptr<UserStacks> Create(symbols::Binaries& binaries, Dictionary& names, budget::MemoryBudget memory,
                                            const Runtimes::Factory& runtimes);
  virtual ~UserStacks() = default;

  virtual Runtimes& runtimes() = 0;
  virtual const ThreadNames& thread_names() const = 0;

  // Events come in order of time, and before any snapshot that is later than they are.
  // A snapshot can come after events that are later than it is.
  virtual void OnEvent(const process::ProcessEvent& event) = 0;
  // No snapshot from before `time` will be added any more.
  virtual void ForgetBefore(MonoTime time) = 0;

  // Equal stacks get equal ids when all that they need is cached. Otherwise the copy waits, within a bound.
  virtual UserStackId Add(const UserSnapshot& snapshot) = 0;

  // Call Poll when fd() is readable, after Binaries::Poll, and about once a second, then call Binaries::Flush.
  // Every event from before `now` must have been delivered.
  virtual int fd() const = 0;
  virtual void Poll(MonoTime now) = 0;

  // Whether every stack that was added up to `time` is unwound and named.
  virtual bool Settled(MonoTime time) const = 0;
  // Whether so many copies wait that a sweep should pause.
  virtual bool Congested() const = 0;

  // The best that is known now; a later call can know more. Valid until the next call on this object.
  virtual NamedUserStack Name(UserStackId id) = 0;
  // Counts samples of this stack towards Gaps().
  virtual void CountSamples(UserStackId id, int64_t samples) = 0;
  virtual std::vector<BinaryGap> Gaps() const = 0;

  // Without the copies that wait, which have a bound of their own.
  virtual size_t MemoryBytes() const = 0;
  // Every UserStackId dies, and the dictionary is about to be emptied. Processes and mappings stay.
  virtual void ForgetNames() = 0;
};

}  // namespace profd::unwind
