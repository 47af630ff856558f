#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "profd/base/text.h"
#include "profd/profile/profile.h"

namespace profd::test {

// Markup, a terminal's escape sequences, invalid UTF-8, and a character that XML forbids.
inline constexpr std::string_view kHostileName =
    "</script><img src=x onerror=alert(1)>\x1b]0;pwned\a\x1b[2J\xff\"\\&]]>\uFFFF";
inline constexpr std::string_view kHostileStart =
    "</script><img src=x onerror=alert(1)>\uFFFD]0;pwned\uFFFD\uFFFD[2J\uFFFD";

// Outermost first, separated by spaces. "k:" starts a kernel function, "j:" a JIT one and "s:" a script's.
inline StackId StackOf(Dictionary& names, std::string_view text) {
  std::vector<FrameId> frames;
  for (std::string_view name : Split(text, ' ')) {
    Frame frame{.module = names.Intern("app")};
    if (name.starts_with("k:")) frame = {.module = names.Intern(kKernelModule), .kind = FrameKind::kKernel};
    if (name.starts_with("j:")) frame = {.kind = FrameKind::kJit};
    if (name.starts_with("s:")) frame = {.kind = FrameKind::kScript};
    frame.function = names.Intern(name.substr(frame.kind == FrameKind::kUser ? 0 : 2));
    frames.insert(frames.begin(), names.Intern(frame));
  }
  return names.InternStack(frames);
}

inline TaskId TaskOf(Dictionary& names, int32_t pid, int32_t tid, std::string_view process, std::string_view thread,
                     TaskKind kind = TaskKind::kUser) {
  return names.Intern(Task{.pid = pid,
                           .tid = tid,
                           .process = names.Intern(process),
                           .thread = names.Intern(thread),
                           .unit = names.Intern(kind == TaskKind::kUser ? std::string(process) + ".service" : ""),
                           .kind = kind});
}

inline Amount Milliseconds(int64_t count) { return {.samples = count, .value = count * 1'000'000}; }

// Ten seconds on four CPUs, in which ten seconds of CPU time were used, so that 1 s is 10% and 0.1 CPUs.
inline Profile ShopProfile() {
  using std::chrono::seconds;
  Profile profile;
  const WallTime start{seconds(1'700'000'000)};
  profile.info = {.period = 1'000'000, .range = {start, start + seconds(10)}, .observed = seconds(10), .cpus = 4};
  Dictionary& names = profile.names;
  const TaskId web = TaskOf(names, 100, 101, "shop", "web");
  const TaskId script = TaskOf(names, 100, 102, "shop", "script");
  const TaskId backup = TaskOf(names, 200, 200, "backup", "backup");
  profile.Add({web, StackOf(names, "main serve parse")}, Milliseconds(3000));
  profile.Add({web, StackOf(names, "main serve render")}, Milliseconds(2000));
  profile.Add({web, StackOf(names, "main serve render render parse")}, Milliseconds(900));
  profile.Add({web, StackOf(names, "main serve write k:vfs_write")}, Milliseconds(1000));
  profile.Add({script, StackOf(names, "main run j:hot_loop")}, Milliseconds(1100));
  profile.Add({backup, StackOf(names, "start compress")}, Milliseconds(1000));
  profile.Add({.task = TaskOf(names, 7, 7, "kworker", "kworker/0:1", TaskKind::kKernelThread),
               .stack = StackOf(names, "k:worker_thread k:flush_disk"),
               .cause_kind = CauseKind::kProcess,
               .cause = backup},
              Milliseconds(600));
  profile.Add({.task = TaskOf(names, 0, 0, "[softirq]", "[softirq]", TaskKind::kInterrupt),
               .stack = StackOf(names, "k:net_rx"),
               .context = Context::kSoftirq},
              Milliseconds(400));
  profile.Add({.task = web,
               .stack = StackOf(names, "main serve wait_for_db k:folio_wait k:schedule"),
               .type = SampleType::kBlocked,
               .reason = WaitReason::kDisk,
               .waker = backup,
               .waker_stack = StackOf(names, "start unlock_page")},
              Milliseconds(3100));
  using std::chrono::milliseconds;
  profile.AddThread(web, {.cpu = milliseconds(6900), .blocked = milliseconds(3100), .voluntary_switches = 1234});
  profile.AddThread(script, {.cpu = milliseconds(1100)});
  profile.AddThread(backup, {.cpu = milliseconds(1000)});
  return profile;
}

// The shop's web thread waits 1.25 s for a lock, which backup holds while it compresses.
inline void AddShopStall(Profile& profile, WallTime start) {
  Dictionary& names = profile.names;
  const TaskId holder = TaskOf(names, 200, 200, "backup", "backup");
  profile.events.Add({.start = start, .length = std::chrono::milliseconds(1250), .value = 1, .kind = EventKind::kStall},
                     {.task = TaskOf(names, 100, 101, "shop", "web"),
                      .stack = StackOf(names, "main serve take_stock"),
                      .type = SampleType::kBlocked,
                      .reason = WaitReason::kLock,
                      .idle = Idle::kNo,
                      .waker = holder,
                      .waker_stack = StackOf(names, "start release_stock")});
  profile.events.AddDetail({holder, StackOf(names, "start compress")}, 1'200'000'000);
}

// Ten seconds of one thread, with their moments: 2 s in parse, 2 s in render, 372 ms for a lock, and then idle.
inline Profile TimedProfile() {
  using std::chrono::milliseconds;
  Profile profile;
  profile.info = ShopProfile().info;
  const WallTime start = profile.info.range.start;
  const TaskId web = TaskOf(profile.names, 100, 101, "shop", "web");
  for (int64_t at = 0; at < 4000; ++at) {
    const SampleKey key{web, StackOf(profile.names, at < 2000 ? "main parse" : "main render")};
    profile.Add(key, Milliseconds(1));
    profile.events.Add({.start = start + milliseconds(at), .value = Milliseconds(1).value}, key);
  }
  const auto wait = [&](std::string_view stack, WaitReason reason, Idle idle, int64_t from, int64_t length) {
    const SampleKey key{.task = web,
                        .stack = StackOf(profile.names, stack),
                        .type = SampleType::kBlocked,
                        .reason = reason,
                        .idle = idle};
    profile.Add(key, Milliseconds(length));
    for (const EventKind kind : {EventKind::kWait, EventKind::kStall})
      profile.events.Add({start + milliseconds(from), milliseconds(length), Milliseconds(length).value, 0, kind}, key);
  };
  wait("main take_lock k:schedule", WaitReason::kLock, Idle::kNo, 4000, 372);
  wait("main await_work k:schedule", WaitReason::kPoll, Idle::kYes, 4372, 5628);
  profile.AddThread(web, {.cpu = milliseconds(4000), .blocked = milliseconds(6000)});
  return profile;
}

// One stack, whose process, thread, function and module all have that name.
inline Profile HostileProfile() {
  Profile profile;
  const StringId name = profile.names.Intern(kHostileName);
  const FrameId frame = profile.names.Intern(Frame{.function = name, .module = name});
  const TaskId task = TaskOf(profile.names, 1, 1, kHostileName, kHostileName);
  profile.Add({task, profile.names.InternStack({&frame, 1})}, Milliseconds(1000));
  profile.AddThread(task, {.cpu = std::chrono::seconds(1)});
  return profile;
}

}  // namespace profd::test
