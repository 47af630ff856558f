#pragma once

#include <array>
#include <boost/unordered/unordered_flat_map.hpp>
#include <memory>
#include <vector>

#include "daemon/kernel/kernel_stacks.h"
#include "daemon/sampler/record_sink.h"
#include "daemon/unwind/user_stacks.h"
#include "lib/query/waits.h"

namespace profd::account {

// A kernel and a user stack that were taken together, and the queued work that they were doing.
struct TraceKey {
  unwind::UserStackId user{};
  kernel::KernelStackId kernel{};
  uint32_t user_state = kAbiUserNone;
  uint32_t peer_flags = 0;
  AbiCause cause{};
  std::array<char, kAbiLabelSize> workqueue{};
};

struct NamedTrace {
  StackId stack{};
  Context context = Context::kTask;
  WaitReason reason = WaitReason::kUnknown;
  Idle idle = Idle::kNo;
  StringId interrupt{};  // set if this is an interrupt's work, and not the thread's
  StringId owner{};
  StringId work_function{};
  StringId start_function{};
  StringId cut_reason{};
  bool has_user_part = false;
  bool named = true;
  bool provisional = false;
};

struct Trace {
  TraceKey key;
  MonoTime added;
  NamedTrace named;
  uint64_t named_in_round = 0;
  bool final = false;  // naming it again would change nothing
};

// Shared, because a blocked thread holds on to its trace for as long as it waits.
using TraceRef = std::shared_ptr<Trace>;

// Holds each distinct trace once, and names it when a slice is built.
class Traces {
 public:
  // All three outlive this object.
  Traces(unwind::UserStacks& user, kernel::KernelStacks& kernel, Dictionary& names)
      : user_(user), kernel_(kernel), names_(names) {}

  TraceRef Add(const sampler::StackRecord& record);
  // For a wait whose trailer has a holder.
  TraceRef AddHolder(const sampler::StackRecord& record);
  TraceRef AddHandler(uint64_t handler, std::string_view name, MonoTime time);
  const unwind::ThreadNames& thread_names() const { return user_.thread_names(); }
  bool Settled(MonoTime time) const { return user_.Settled(time) && kernel_.Settled(time); }

  // Within one round, a trace has one name.
  void BeginRound() { ++round_; }
  const NamedTrace& Name(Trace& trace);
  // Counts a stack that went into a profile, as complete, cut or unnamed.
  void Count(Trace& trace, Health& health);

  // Whether it was cut for want of a file that may have been read since.
  bool CameTooEarly(Trace& trace);

  void DropUnused();
  // Copies the names of the traces in use to a new dictionary, which is to replace the present one.
  Dictionary Evacuate();
  size_t MemoryBytes() const;

 private:
  struct SameBytes {
    bool operator()(const TraceKey& a, const TraceKey& b) const;
  };

  TraceRef Intern(const TraceKey& key, MonoTime time);
  NamedTrace Resolve(const TraceKey& key);

  unwind::UserStacks& user_;
  kernel::KernelStacks& kernel_;
  Dictionary& names_;
  WaitJudge judge_{names_};
  boost::unordered_flat_map<TraceKey, TraceRef, BytesHash, SameBytes> traces_;
  std::vector<TraceRef> evacuated_;
  uint64_t round_ = 1;
  std::vector<FrameId> frames_;
};

}  // namespace profd::account
