#include "daemon/account/profile_writer.h"

#include "daemon/account/snapshots.h"
#include "profd/profile/long_waits.h"
#include "profd/query/stack_path.h"

namespace profd::account {
namespace {

std::string_view InterruptLabel(Context context) {
  if (context == Context::kTask) return "[interrupt]";
  return context == Context::kSoftirq ? "[softirq]" : "[hardirq]";
}

CauseKind CauseKindOf(const AbiCause& cause) {
  switch (cause.kind) {
    case kAbiNoWork:
      return CauseKind::kNone;
    case kAbiCauseProcess:
      return CauseKind::kProcess;
    case kAbiCauseCgroup:
      return CauseKind::kCgroup;
    case kAbiCauseShared:
      return CauseKind::kShared;
    default:
      return CauseKind::kUnknown;
  }
}

}  // namespace

Task ProfileWriter::InCgroup(uint64_t cgroup) {
  const auto [task, added] = cgroup_labels_.try_emplace(cgroup);
  if (const CgroupTable::Entry* entry = added ? cgroups_.Find(cgroup) : nullptr) {
    Dictionary& names = profile_.names;
    task->second = {.cgroup = names.Intern(entry->path),
                    .unit = names.Intern(entry->labels.unit),
                    .container = names.Intern(entry->labels.container),
                    .container_name = names.Intern(entry->labels.container_name),
                    .image = names.Intern(entry->labels.image),
                    .pod = names.Intern(entry->labels.pod),
                    .pod_name = names.Intern(entry->labels.pod_name),
                    .pod_namespace = names.Intern(entry->labels.pod_namespace),
                    .workload = names.Intern(entry->labels.workload)};
  }
  return task->second;
}

TaskId ProfileWriter::Label(std::string_view name, TaskKind kind) {
  const StringId text = profile_.names.Intern(name);
  return profile_.names.Intern(Task{.process = text, .thread = text, .kind = kind});
}

TaskId ProfileWriter::TaskOf(const AbiThread& thread, const TraceRef& origin) {
  if (thread.kind == kAbiIdleThread) return InterruptTask(Context::kSoftirq);
  if (thread.kind == kAbiOutsideScope) return Label("[outside the scope]", TaskKind::kUser);
  Dictionary& names = profile_.names;
  Task task = InCgroup(thread.cgroup);
  task.pid = thread.pid;
  task.tid = thread.tid;
  if (thread.kind == kAbiKernelThread) {
    task.kind = TaskKind::kKernelThread;
    task.thread = names.Intern(TextIn(thread.names));
    task.process = names.Intern(kernel::KernelThreadPool(TextIn(thread.names)));
  } else {
    task.process = names.Intern(TextIn(std::span(thread.names).subspan(kAbiCommSize)));
    task.thread = names.Intern(traces_.thread_names().Complete(
        task.pid, task.tid, TextIn(std::span(thread.names).first(kAbiCommSize)), names[task.process]));
    const std::string_view command = commands_.Find(thread.invocation);
    task.command = command.empty() ? task.process : names.Intern(command);
    if (thread.executable != 0) task.executable = names.Intern(fmt::format("{:016x}", thread.executable));
    const StringId start_function = origin ? traces_.Name(*origin).start_function : StringId::kEmpty;
    if (task.thread == task.process) task.start_function = import_(start_function);
  }
  return names.Intern(task);
}

TaskId ProfileWriter::PoolOf(TaskId thread) {
  Task pool = profile_.names[thread];
  pool.tid = 0;
  pool.thread = profile_.names.Intern(PoolName(profile_.names[pool.thread]));
  return profile_.names.Intern(pool);
}

TaskId ProfileWriter::InterruptTask(Context context) { return Label(InterruptLabel(context), TaskKind::kInterrupt); }

StackId ProfileWriter::StackOf(Trace* trace) {
  if (trace != nullptr) return import_(traces_.Name(*trace).stack);
  const FrameId marker = profile_.names.InternMarker(kNotSampledFrame);
  return profile_.names.InternStack({&marker, 1});
}

void ProfileWriter::Add(TaskId task, const Piece& piece, Amount amount, const Segment* segment) {
  SampleKey key{.task = task,
                .type = piece.type == SampleType::kCpu ? profile_.info.measure.type() : piece.type,
                .cpu = piece.cpu};
  if (piece.exact) key.basis = Basis::kExact;
  Trace* trace = piece.trace();
  const bool count = piece.counts_as_stack && trace != nullptr;
  key.stack = StackOf(trace);
  if (trace == nullptr) {
    if (IsWait(piece.type)) key.reason = WaitReason::kUnknown;
  } else {
    const NamedTrace& named = traces_.Name(*trace);
    key.owner = import_(named.owner);
    key.context = named.context;
    if (piece.type == SampleType::kBlocked) {
      key.reason = named.reason;
      key.idle = named.idle;
    }
    if (named.interrupt == StringId::kEmpty) AddWork(*trace, key);
    if (named.interrupt != StringId::kEmpty) amount.unseen = 0;  // it says nothing of what the thread's peers did
    if (count) Count(*trace, piece.wait != nullptr);
  }
  if (piece.wait) {
    if (piece.type == SampleType::kRunnable) key.reason = piece.preempted ? WaitReason::kPreempted : WaitReason::kWoken;
    if (piece.quota_cgroup != 0) {
      key.reason = WaitReason::kThrottled;
      key.quota = InCgroup(piece.quota_cgroup).cgroup;
    }
    if (piece.type == SampleType::kRunnable && piece.quota_cgroup == 0) AddRival(*piece.wait, key);
    if (piece.wait->woken <= segment->until) AddWaker(*piece.wait, count, key);
    // Idle kernel threads would take much room in the store, for time that is hidden.
    if (piece.ends_blocking && key.waker != TaskId::kNone && piece.wait->booked_from < segment->from &&
        key.reason != WaitReason::kIdleKernelThread) {
      ClaimEarlierWait(Duration(segment->from - piece.wait->booked_from), profile_.info.range.start, key, amount);
    }
  }
  amount.samples = count ? 1 : 0;
  profile_.Add(key, amount);
  events_.AddPiece(key, piece, amount.value);
}

void ProfileWriter::AddWork(const Trace& trace, SampleKey& key) {
  const AbiCause& cause = trace.key.cause;
  key.work_function = import_(trace.named.work_function);
  key.cause_kind = CauseKindOf(cause);
  if (key.cause_kind == CauseKind::kNone) return;
  key.workqueue = profile_.names.Intern(TextIn(trace.key.workqueue));
  if (key.cause_kind != CauseKind::kProcess && key.cause_kind != CauseKind::kCgroup) return;
  Task task = InCgroup(cause.cgroup);
  if (key.cause_kind == CauseKind::kProcess) {
    task.pid = cause.pid;
    task.process = task.thread = profile_.names.Intern(TextIn(cause.process));
  }
  key.cause = profile_.names.Intern(task);
}

void ProfileWriter::AddRival(const Sighting& wait, SampleKey& key) {
  if (!wait.rival || key.cause_kind != CauseKind::kNone) return;
  Task process = profile_.names[TaskOf(*wait.rival, nullptr)];
  process.tid = 0;
  process.thread = process.process;
  key.cause = profile_.names.Intern(process);
}

void ProfileWriter::AddWaker(const Sighting& wait, bool count, SampleKey& key) {
  if (!wait.waker_trace) return;
  const NamedTrace& named = traces_.Name(*wait.waker_trace);
  key.waker_stack = import_(named.stack);
  if (named.interrupt != StringId::kEmpty || wait.waker.kind == kAbiIdleThread) {
    const bool timer = profile_.names[import_(named.interrupt)] == "timer";
    key.waker = Label(timer ? "[timer]" : InterruptLabel(named.context), TaskKind::kInterrupt);
  } else {
    key.waker = TaskOf(wait.waker, wait.waker_trace);
  }
  if (count) Count(*wait.waker_trace, true);
}

void ProfileWriter::Count(Trace& trace, bool of_wait) {
  if (health_ == nullptr) return;
  traces_.Count(trace, *health_);
  if (of_wait) ++health_->wait_stacks;
}

}  // namespace profd::account
