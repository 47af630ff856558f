#pragma once

#include <array>
#include <memory>

#include "daemon/account/apportion.h"
#include "daemon/collect/collector.h"
#include "daemon/memory/owners.h"

namespace profd::collect {

// Owns all that gives names to stacks and threads, and the dictionary that they share. For one thread, which no call
// blocks.
class Symbolizer {
 public:
  static Result<std::unique_ptr<Symbolizer>> Create(const CollectorOptions& options);

  account::Traces& traces() { return *traces_; }
  account::CgroupTable& cgroups() { return cgroups_; }
  process::CommandTable& commands() { return commands_; }
  memory::Owners& owners() { return owners_; }
  unwind::UserStacks& user() { return *user_; }
  kernel::KernelStacks& kernel() { return *kernel_; }
  symbols::ReaderUsage readers() const { return binaries_->Usage(); }

  // Call Poll when one of these is readable, after each batch of records, and about once a second.
  // Every record from before `delivered_until` must have been delivered.
  std::array<int, 5> fds() const {
    return {binaries_->fd(), user_->fd(), kernel_->fd(), commands_.fd(), cgroups_.fd()};
  }
  void Poll(MonoTime delivered_until);
  bool Settled(MonoTime time) const {
    return traces_->Settled(time) && commands_.Settled(time) && cgroups_.Settled(time);
  }

  // Counts the profile's stacks in `health`, which is null if they have been counted before.
  Profile Write(const account::RawSlice& slice, const ProfileInfo& info, const account::Accounting& accounting,
                Health* health, const memory::Snapshot& memory = {});

  // Whether ForgetNames is due.
  bool NamesExceed(size_t room) const;
  void ForgetNames();

 private:
  Symbolizer() = default;
  size_t NameBytes() const;

  size_t unforgettable_bytes_ = 0;
  MonoTime next_forgetting_;
  Dictionary names_;
  std::unique_ptr<symbols::Binaries> binaries_;
  std::unique_ptr<unwind::UserStacks> user_;
  std::unique_ptr<kernel::KernelStacks> kernel_;
  std::unique_ptr<account::Traces> traces_;
  account::CgroupTable cgroups_;
  process::CommandTable commands_;
  memory::Owners owners_;
};

}  // namespace profd::collect
