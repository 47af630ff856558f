#pragma once

#include <boost/unordered/unordered_flat_map.hpp>

#include "daemon/account/cgroup_table.h"
#include "daemon/account/event_writer.h"
#include "daemon/account/segment.h"
#include "daemon/process/command_table.h"

namespace profd::account {

// Gives weighted pieces their names and labels, and adds them to one profile. All that it is given outlives it.
// Stacks are counted in `health`, unless that is null.
class ProfileWriter {
 public:
  ProfileWriter(Traces& traces, const Dictionary& names, const CgroupTable& cgroups,
                const process::CommandTable& commands, Profile& profile, EventWriter events, Health* health)
      : traces_(traces),
        cgroups_(cgroups),
        commands_(commands),
        profile_(profile),
        events_(events),
        health_(health),
        import_(names, profile.names) {}

  // `origin` may be null.
  TaskId TaskOf(const AbiThread& thread, const TraceRef& origin);
  // The threads of its process whose names differ only in numbers.
  TaskId PoolOf(TaskId thread);
  TaskId InterruptTask(Context context);
  Task InCgroup(uint64_t cgroup);
  // "[not sampled]" for null.
  StackId StackOf(Trace* trace);
  // A wait needs its segment, to tell whether its waker came within that.
  void Add(TaskId task, const Piece& piece, Amount amount, const Segment* segment = nullptr);
  void AddThread(TaskId task, const ThreadTotals& totals) { profile_.AddThread(task, totals); }
  EventWriter& events() { return events_; }
  Context ContextOf(const Piece& piece) {
    return piece.sampled ? traces_.Name(*piece.sampled).context : Context::kTask;
  }

 private:
  TaskId Label(std::string_view name, TaskKind kind);
  void AddWork(const Trace& trace, SampleKey& key);
  void AddRival(const Sighting& wait, SampleKey& key);
  void AddWaker(const Sighting& wait, bool count, SampleKey& key);
  void Count(Trace& trace, bool of_wait);

  Traces& traces_;
  const CgroupTable& cgroups_;
  const process::CommandTable& commands_;
  Profile& profile_;
  EventWriter events_;
  Health* health_;
  Importer import_;
  boost::unordered_flat_map<uint64_t, Task> cgroup_labels_;
};

}  // namespace profd::account
