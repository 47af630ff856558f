#include "daemon/account/traces.h"

#include <cstring>

#include "daemon/account/snapshots.h"

namespace profd::account {

bool Traces::SameBytes::operator()(const TraceKey& a, const TraceKey& b) const {
  return std::memcmp(&a, &b, sizeof(a)) == 0;
}

TraceRef Traces::Add(const sampler::StackRecord& record) {
  const AbiStack& head = record.head;
  TraceKey key{.user_state = head.user_state,
               .peer_flags = head.flags & uint32_t{kAbiAwaitsClient | kAbiAwaitsServer},
               .cause = head.work.cause};
  TextIn(head.work.workqueue).copy(key.workqueue.data(), key.workqueue.size());
  if (!record.kernel.empty() || head.softirq >= 0 || head.thread.kind == kAbiKernelThread) {
    key.kernel = kernel_.Add(KernelPartOf(record));
  }
  if (HasUserCopy(head)) {
    std::array<unwind::StackRange, kAbiMaxRanges> ranges;
    key.user = user_.Add(UserPartOf(record, ranges));
  }
  return Intern(key, sampler::KernelTime(head.header.time));
}

TraceRef Traces::AddHolder(const sampler::StackRecord& record) {
  std::array<unwind::StackRange, kAbiMaxRanges> ranges;
  unwind::UserSnapshot snapshot = UserPartOf(record, ranges);
  snapshot.of_holder = true;
  return Intern({.user = user_.Add(snapshot), .user_state = kAbiUserWhole}, snapshot.time);
}

TraceRef Traces::AddHandler(uint64_t handler, std::string_view name, MonoTime time) {
  return Intern({.kernel = kernel_.AddHardirq(handler, name, time)}, time);
}

TraceRef Traces::Intern(const TraceKey& key, MonoTime time) {
  TraceRef& trace = traces_[key];
  if (!trace) trace = std::make_shared<Trace>(Trace{.key = key, .added = time});
  return trace;
}

const NamedTrace& Traces::Name(Trace& trace) {
  if (!trace.final && trace.named_in_round != round_) {
    trace.named = Resolve(trace.key);
    trace.named_in_round = round_;
    trace.final = trace.named.named && !trace.named.provisional && Settled(trace.added);
  }
  return trace.named;
}

NamedTrace Traces::Resolve(const TraceKey& key) {
  NamedTrace trace;
  frames_.clear();
  if (key.kernel != kernel::KernelStackId::kNone) {
    const kernel::NamedKernelStack kernel = kernel_.Name(key.kernel);
    frames_.assign(kernel.frames.begin(), kernel.frames.end());
    trace = {.context = kernel.context,
             .reason = kernel.reason,
             .interrupt = kernel.interrupt,
             .owner = kernel.owner,
             .work_function = kernel.work_function};
    trace.provisional = kernel.provisional;
  }
  trace.has_user_part = key.user_state != kAbiUserNone && trace.interrupt == StringId::kEmpty;
  if (trace.has_user_part && key.user != unwind::UserStackId::kNone) {
    const unwind::NamedUserStack user = user_.Name(key.user);
    if (frames_.empty() && !user.frames.empty()) trace.owner = names_[user.frames.front()].module;
    frames_.insert(frames_.end(), user.frames.begin(), user.frames.end());
    trace.cut_reason = names_.Intern(user.cut_reason);
    trace.named = user.named;
    trace.provisional |= user.provisional;
    trace.start_function = user.start_function;
  } else if (trace.has_user_part) {
    frames_.push_back(names_.InternTruncation(WhyNotCopied(key.user_state)));
    trace.cut_reason = names_.Intern(WhyNotCopied(key.user_state));
  }
  trace.stack = names_.InternStack(frames_);
  if (trace.reason != WaitReason::kUnknown) {
    Peer peer = Peer::kUnknown;
    if (key.peer_flags != 0) peer = key.peer_flags == kAbiAwaitsClient ? Peer::kClient : Peer::kServer;
    const WaitVerdict verdict = judge_.Judge(trace.stack, trace.reason, peer);
    trace.reason = verdict.reason;
    trace.idle = verdict.idle;
  }
  return trace;
}

void Traces::Count(Trace& trace, Health& health) {
  const NamedTrace& named = Name(trace);
  if (!named.has_user_part) return;
  ++health.user_stacks;
  if (named.named) ++health.stacks_named;
  if (named.cut_reason == StringId::kEmpty) {
    ++health.stacks_complete;
  } else {
    ++health.stacks_cut[std::string(names_[named.cut_reason])];
  }
  if (trace.key.user != unwind::UserStackId::kNone) user_.CountSamples(trace.key.user, 1);
}

bool Traces::CameTooEarly(Trace& trace) {
  return names_[Name(trace).cut_reason] == unwind::Explain(unwind::Cut::kOverdue).reason;
}

void Traces::DropUnused() {
  erase_if(traces_, [](const auto& entry) { return entry.second.use_count() == 1; });
  std::erase_if(evacuated_, [](const TraceRef& trace) { return trace.use_count() == 1; });
  traces_.rehash(0);
}

Dictionary Traces::Evacuate() {
  DropUnused();
  BeginRound();
  for (auto& [key, trace] : std::exchange(traces_, {})) evacuated_.push_back(std::move(trace));
  for (const TraceRef& trace : evacuated_) Name(*trace);
  Dictionary fresh;
  Importer import(names_, fresh);
  for (const TraceRef& trace : evacuated_) {
    NamedTrace& named = trace->named;
    named.stack = import(named.stack);
    for (StringId* text :
         {&named.interrupt, &named.owner, &named.work_function, &named.start_function, &named.cut_reason}) {
      *text = import(*text);
    }
    trace->final = true;
    trace->key.user = unwind::UserStackId::kNone;
  }
  judge_ = WaitJudge(names_);
  return fresh;
}

size_t Traces::MemoryBytes() const {
  return traces_.bucket_count() * sizeof(decltype(traces_)::value_type) + traces_.size() * sizeof(Trace);
}

}  // namespace profd::account
