#include "daemon/kernel/kernel_code.h"

#include <algorithm>

#include "daemon/arch/arch.h"

namespace profd::kernel {
namespace {

// An address that a read did not explain may be code whose event was lost.
constexpr Duration kRetryUnexplained = std::chrono::minutes(5);
constexpr Duration kRereadSpacing = std::chrono::seconds(10);
constexpr int kRereadsAtOnce = 6;

}  // namespace

KernelCode::KernelCode(const std::string& kallsyms_path, const std::vector<std::string>& debug_directories)
    : read_modules_([=] { return ReadKallsyms(kallsyms_path, KallsymsPart::kModules, debug_directories); }) {
  auto kallsyms = ReadKallsyms(kallsyms_path, KallsymsPart::kAll, debug_directories);
  if (!kallsyms) {
    problem_ = kallsyms.error().message + "; under systemd, turn ProtectKernelTunables off";
    return;
  }
  core_ = std::move(kallsyms->core);
  if (kallsyms->hidden) {
    problem_ =
        "the kernel hides its addresses; set the sysctl kernel.kptr_restrict to 1, and start profd again with "
        "CAP_SYSLOG";
    return;
  }
  core_debug_ = std::move(kallsyms->debug_files[std::string(kKernelModule)]);
  // BPF programs are listed without sizes, and more may be loaded among them before events are on.
  kallsyms->modules.erase(std::string(kBpfModule));
  loadable_.Learn(std::move(*kallsyms));
}

bool KernelCode::InCore(uint64_t address) const {
  return problem_.empty() ? core_.Spans(address) : address < arch::kKernelModulesStart;
}

KernelLocation KernelCode::At(uint64_t address, MonoTime epoch) const {
  if (!InCore(address)) return loadable_.At(address, epoch).value_or(KernelLocation{.module = kUnknownModule});
  const auto hit = core_.At(address).value_or(KernelSymbolTable::Hit{});
  return {hit.name, kKernelModule, hit.address, &core_debug_};
}

void KernelCode::OnEvent(const KernelCodeEvent& event) {
  loadable_.OnEvent(event);
  if (!event.module || !event.loaded || !problem_.empty()) return;
  // A module under test may be gone again before its first sample has left the ring.
  last_module_load_ = event.time;
  Reread(/*optional=*/true);
}

void KernelCode::Want(uint64_t address, MonoTime time) {
  const MonoTime epoch = EpochOf(time);
  if (!problem_.empty() || InCore(address) || !At(address, epoch).function.empty()) return;
  if (last_reread_ && epoch < *last_reread_ && time < *last_reread_ + kRetryUnexplained) return;
  wanted_since_ = std::min(wanted_since_.value_or(time), time);
  wanted_until_ = std::max(wanted_until_, epoch);
  Reread(/*optional=*/false);
}

void KernelCode::Reread(bool optional) {
  if (read_ != Read::kNone || (optional && paid_until_ > MonoNow() + (kRereadsAtOnce / 2 - 1) * kRereadSpacing)) return;
  paid_until_ = std::max(paid_until_, MonoNow()) + kRereadSpacing;
  read_ = Read::kWaiting;
  StartDueRead();
}

void KernelCode::StartDueRead() {
  if (read_ != Read::kWaiting) return;
  if (const MonoTime due = paid_until_ - kRereadsAtOnce * kRereadSpacing; due > MonoNow()) return jobs_.WakeAt(due);
  read_ = Read::kStarted;
  jobs_.Submit(
      [this, read = read_modules_] { return [this, kallsyms = read()]() mutable { OnReread(std::move(kallsyms)); }; });
}

void KernelCode::Poll() {
  jobs_.Poll();
  StartDueRead();
}

void KernelCode::OnReread(Result<Kallsyms> kallsyms) {
  read_ = Read::kNone;
  last_reread_ = kallsyms ? kallsyms->began : MonoNow();
  if (kallsyms && !kallsyms->hidden) loadable_.Learn(std::move(*kallsyms));
  if (wanted_until_ >= *last_reread_) {
    wanted_since_ = last_reread_;
    Reread(/*optional=*/false);
  } else {
    wanted_since_.reset();
    if (last_module_load_ >= *last_reread_) Reread(/*optional=*/true);
  }
}

Feature KernelCode::Describe() const {
  if (problem_.empty()) return {"kernel names", true, "from kallsyms, following modules and BPF programs"};
  return {"kernel names", false, problem_};
}

}  // namespace profd::kernel
