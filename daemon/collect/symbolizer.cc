#include "daemon/collect/symbolizer.h"

#include "daemon/runtime/runtimes.h"

namespace profd::collect {
namespace {

// A sweep dates a stack before it copies it, and the copy can sleep.
constexpr Duration kLongestCopy = std::chrono::seconds(2);

}  // namespace

Result<std::unique_ptr<Symbolizer>> Symbolizer::Create(const CollectorOptions& options) {
  std::unique_ptr<Symbolizer> self(new Symbolizer);
  symbols::BinaryOptions binary_options = options.binaries;
  binary_options.memory = budget::MemoryBudget(options.memory_limit);
  binary_options.wanted_exports = runtime::WantedExports(options.runtimes);
  PROFD_TRY(Assign(self->binaries_, symbols::Binaries::Create(binary_options, self->names_)));
  self->user_ = unwind::UserStacks::Create(*self->binaries_, self->names_, binary_options.memory,
                                           runtime::MakeRuntimes(options.runtimes, binary_options.lines));
  self->kernel_ = kernel::KernelStacks::Create(std::string(kernel::kKallsymsPath), self->names_, self->binaries_.get(),
                                               options.binaries.debug_directories);
  self->traces_ = std::make_unique<account::Traces>(*self->user_, *self->kernel_, self->names_);
  self->owners_ = memory::Owners(options.all_events);
  self->unforgettable_bytes_ = self->NameBytes();
  return self;
}

void Symbolizer::Poll(MonoTime delivered_until) {
  binaries_->Poll(delivered_until);
  user_->Poll(delivered_until);
  kernel_->Poll();
  commands_.Poll(delivered_until);
  cgroups_.Poll();
  binaries_->Flush();
  if (delivered_until < next_forgetting_) return;
  user_->ForgetBefore(delivered_until - kLongestCopy);
  unforgettable_bytes_ = std::min(unforgettable_bytes_, NameBytes());
  next_forgetting_ = delivered_until + kLongestCopy;
}

Profile Symbolizer::Write(const account::RawSlice& slice, const ProfileInfo& info,
                          const account::Accounting& accounting, Health* health, const memory::Snapshot& memory) {
  Profile profile;
  profile.info = info;
  traces_->BeginRound();
  account::ProfileWriter writer(*traces_, names_, cgroups_, commands_, profile,
                                {profile.events, accounting.events, slice.wall_offset}, health);
  Apportion(slice, accounting, writer);
  WriteSnapshot(memory, writer, profile);
  binaries_->Flush();
  return profile;
}

// A stack that is still being unwound would stay cut, so it gets some grace.
bool Symbolizer::NamesExceed(size_t room) const {
  const size_t used = NameBytes() - std::min(NameBytes(), unforgettable_bytes_);
  return used > 2 * room || (used > room && Settled(MonoNow()));
}

size_t Symbolizer::NameBytes() const {
  return names_.MemoryBytes() + traces_->MemoryBytes() + kernel_->MemoryBytes() + user_->MemoryBytes();
}

void Symbolizer::ForgetNames() {
  Dictionary kept = traces_->Evacuate();
  user_->ForgetNames();
  kernel_->ForgetNames();
  binaries_->ForgetNames();
  names_ = std::move(kept);
  unforgettable_bytes_ = NameBytes();
}

}  // namespace profd::collect
