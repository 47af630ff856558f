#include "daemon/unwind/user_stacks.h"

#include <algorithm>
#include <map>

#include "daemon/unwind/gap_tally.h"
#include "daemon/unwind/program_code.h"
#include "daemon/unwind/stack_table.h"
#include "daemon/unwind/start_function.h"
#include "daemon/unwind/waiting_copy.h"
#include "profd/base/file.h"

namespace profd::unwind {
namespace {

constexpr Duration kLongestWait = std::chrono::seconds(10);

class Unwinder final : public UserStacks {
 public:
  Unwinder(symbols::Binaries& binaries, Dictionary& names, budget::MemoryBudget memory,
           const Runtimes::Factory& runtimes)
      : binaries_(binaries),
        names_(names),
        waiting_limit_(memory.For(budget::Use::kWaitingCopies)),
        processes_(jobs_, memory.For(budget::Use::kMappings)),
        runtimes_(
            runtimes({binaries, jobs_, memory, thread_names_,
                      [this](uint32_t ticket, std::span<const RuntimeFrame> frames) { sites_.Name(ticket, frames); }})),
        sites_(binaries, names, *runtimes_),
        gaps_(binaries, sites_, *runtimes_) {}

  void OnEvent(const process::ProcessEvent& event) override {
    if (std::holds_alternative<process::ExitEvent>(event.what)) thread_names_.OnExit(event.tid, event.time);
    process::RunningProgram* program = processes_.OnEvent(event);
    if (program == nullptr || !program->in_scope()) return;
    if (const auto* map = std::get_if<process::MapEvent>(&event.what)) {
      ProgramCode(binaries_, *program, event.tid, event.time).OpenEarly(map->start);
    } else if (std::holds_alternative<process::ExitEvent>(event.what) &&
               (event.tid == event.pid || !program->running())) {
      runtimes_->OnExit(program->id, event.time);
    }
  }

  void ForgetBefore(MonoTime time) override {
    for (const auto& [id, copy] : waiting_) time = std::min(time, copy.snapshot().time);
    processes_.ForgetBefore(time);
  }

  UserStackId Add(const UserSnapshot& snapshot) override {
    const std::shared_ptr<process::RunningProgram> program =
        processes_.Observe(snapshot.pid, snapshot.tid, snapshot.time);
    if (!program) return stacks_.Intern({}, WhyUnknown(snapshot));
    if (!std::exchange(program->prepared, true)) Prepare(*program, snapshot);
    ProgramCode code(binaries_, *program, snapshot.tid, snapshot.time);
    const bool plain = !snapshot.of_holder && sites_.InternPlainStack(snapshot, code, stack_);
    if (plain && !sites_.WalkThroughRuntime(stack_, walk_)) return stacks_.Intern(stack_, Cut::kNone);
    if (!plain || !runtimes_->Splice(program->id, snapshot, walk_)) Unwind(program, snapshot);
    if (walk_.cut == Cut::kWaiting && waiting_bytes_ + WaitingCopy::BytesFor(snapshot) <= waiting_limit_) {
      return Enqueue(program, snapshot);
    }
    sites_.Intern(walk_.frames, *program, snapshot, stack_);
    return stacks_.Intern(stack_, walk_.cut == Cut::kWaiting ? Cut::kQueueFull : walk_.cut);
  }

  Runtimes& runtimes() override { return *runtimes_; }
  const ThreadNames& thread_names() const override { return thread_names_; }
  int fd() const override { return jobs_.fd(); }

  void Poll(MonoTime now) override {
    jobs_.Poll(now);
    for (auto entry = waiting_.begin(); entry != waiting_.end();) {
      if (Retry(entry->second, now)) {
        Record(entry->first, entry->second);
        waiting_bytes_ -= WaitingCopy::BytesFor(entry->second.snapshot());
        entry = waiting_.erase(entry);
      } else {
        ++entry;
      }
    }
    sites_.Poll(now);
    frameless_.Poll(now);
    processes_.Tidy(now);
  }

  bool Settled(MonoTime time) const override {
    const auto due = [&](const auto& entry) { return entry.second.snapshot().time <= time; };
    return std::ranges::none_of(waiting_, due) && sites_.Settled(time);
  }

  bool Congested() const override { return waiting_bytes_ > waiting_limit_ / 2; }

  NamedUserStack Name(UserStackId id) override {
    if (const auto found = waiting_.find(id); found != waiting_.end()) {
      Unwind(found->second.program, found->second.snapshot());
      Record(id, found->second);
    }
    stacks_.CopySites(id, stack_);
    frames_.clear();
    for (const SiteId site : stack_) {
      const std::span<const FrameId> frames = sites_.Frames(site);
      if (!RepeatsLeaf(site, frames)) std::ranges::copy(frames, std::back_inserter(frames_));
    }
    NamedUserStack named{.cut_reason = Explain(stacks_.cut(id)).reason};
    const bool scripted = sites_.HasScriptFrames(stack_);
    named.named =
        !frames_.empty() && std::ranges::none_of(stack_, [&](SiteId site) { return sites_.LacksName(site, scripted); });
    named.provisional = !std::ranges::all_of(stack_, [&](SiteId site) { return sites_.IsFinal(site); });
    if (named.cut_reason.empty()) {
      named.start_function = StartFunction(frames_, names_);
    } else {
      frames_.push_back(names_.InternTruncation(named.cut_reason));
    }
    named.frames = frames_;
    return named;
  }

  void CountSamples(UserStackId id, int64_t samples) override {
    stacks_.CopySites(id, stack_);
    gaps_.Count(stack_, stacks_.cut(id), samples);
  }

  std::vector<BinaryGap> Gaps() const override { return gaps_.Gaps(); }

  size_t MemoryBytes() const override {
    return processes_.MemoryBytes() + sites_.MemoryBytes() + stacks_.MemoryBytes() + gaps_.MemoryBytes() +
           frameless_.MemoryBytes();
  }

  void ForgetNames() override {
    waiting_.clear();
    waiting_bytes_ = 0;
    stacks_ = StackTable();
    sites_.Clear();
  }

 private:
  Cut WhyUnknown(const UserSnapshot& snapshot) const {
    if (snapshot.pid <= 0) return Cut::kOtherNamespace;
    return processes_.EventsWereLostAt(snapshot.time) ? Cut::kEventsLost : Cut::kMapsUnread;
  }

  // Whether a site came from a link register that still pointed into the function which is last in frames_.
  bool RepeatsLeaf(SiteId site, std::span<const FrameId> frames) const {
    const Sites::Key& key = sites_.key(site);
    if (!arch::IsFromLinkRegister(key.offset) || key.script() || frames_.empty() || frames.empty()) return false;
    const Frame leaf = names_[frames_.back()], caller = names_[frames.back()];
    return leaf.function == caller.function && leaf.module == caller.module;
  }

  // A program that we saw start may not live long.
  void Prepare(process::RunningProgram& program, const UserSnapshot& snapshot) {
    if (program.maps != process::RunningProgram::Maps::kFollowed) return;
    ProgramCode(binaries_, program, snapshot.tid, snapshot.time).OpenAllEarly();
    runtimes_->Prepare(program, snapshot);
  }

  // Leaves its result in walk_.
  void Unwind(const std::shared_ptr<process::RunningProgram>& program, const UserSnapshot& snapshot) {
    ProgramCode code(binaries_, *program, snapshot.tid, snapshot.time, &frameless_);
    runtimes_->Unwind(program, snapshot, code, walk_);
    const bool unknown_code = walk_.cut == Cut::kUnmapped || walk_.cut == Cut::kBadFrame;
    if (unknown_code && program->maps == process::RunningProgram::Maps::kUnreadable) walk_.cut = Cut::kMapsUnread;
    if ((code.met_possible_copy() && processes_.CheckCopies(program, snapshot.tid, snapshot.time)) ||
        (unknown_code && walk_.frames.empty() && processes_.ReadAgain(program, snapshot.tid, snapshot.time))) {
      runtimes_->Unwind(program, snapshot, code, walk_);
    }
  }

  UserStackId Enqueue(const std::shared_ptr<process::RunningProgram>& program, const UserSnapshot& snapshot) {
    const UserStackId id = stacks_.Reserve();
    WaitingCopy& copy = waiting_.try_emplace(waiting_.end(), id, snapshot, program)->second;
    copy.awaited = walk_.awaited;
    copy.deadline = MonoNow() + kLongestWait;
    waiting_bytes_ += WaitingCopy::BytesFor(snapshot);
    return id;
  }

  // True when the copy need wait no longer, with its stack in walk_.
  bool Retry(WaitingCopy& copy, MonoTime now) {
    const UserSnapshot& snapshot = copy.snapshot();
    ProgramCode code(binaries_, *copy.program, snapshot.tid, snapshot.time);
    const bool expired = now >= copy.deadline;
    if (!expired && code.At(copy.awaited).pending) return false;
    Unwind(copy.program, snapshot);
    if (walk_.cut != Cut::kWaiting || expired) return true;
    copy.awaited = walk_.awaited;
    if (copy.program->maps != process::RunningProgram::Maps::kReading) code.Prefetch(snapshot, walk_.stack_pointer);
    return false;
  }

  void Record(UserStackId id, const WaitingCopy& copy) {
    sites_.Intern(walk_.frames, *copy.program, copy.snapshot(), stack_);
    stacks_.Fill(id, stack_, walk_.cut);
  }

  symbols::Binaries& binaries_;
  Dictionary& names_;
  size_t waiting_limit_;
  BlockingJobs jobs_{process::kProcJobs};
  FramelessRules frameless_{binaries_, jobs_};
  process::ProcessTable processes_;
  ThreadNames thread_names_;
  std::unique_ptr<Runtimes> runtimes_;
  Sites sites_;
  StackTable stacks_;
  GapTally gaps_;
  std::map<UserStackId, WaitingCopy> waiting_;
  size_t waiting_bytes_ = 0;

  // Reused, so that a known stack allocates nothing.
  Walk walk_;
  std::vector<SiteId> stack_;
  std::vector<FrameId> frames_;
};

}  // namespace

std::unique_ptr<UserStacks> UserStacks::Create(symbols::Binaries& binaries, Dictionary& names,
                                               budget::MemoryBudget memory, const Runtimes::Factory& runtimes) {
  return std::make_unique<Unwinder>(binaries, names, memory, runtimes);
}

}  // namespace profd::unwind
