#include "lib/query/waits.h"

#include <gmock/gmock.h>

#include "profd/base/name_patterns.h"
#include "profd/query/notes.h"
#include "profd/query/top.h"
#include "tests/unit/reports/made_profile.h"

namespace profd::test {
namespace {

using enum WaitReason;

// How a thread gets into the kernel, and the reason that the kernel's frames give.
struct Call {
  std::string frames;
  WaitReason reason;
};
const Call kOnFutex = {"kernel!do_futex;kernel!futex_wait;kernel!futex_wait_queue", kLock};
const Call kOnEpoll = {"libc.so.6!epoll_wait;kernel!do_epoll_wait;kernel!ep_poll", kPoll};
const Call kOnPoll = {"libc.so.6!poll;kernel!__x64_sys_poll;kernel!do_sys_poll", kPoll};
const Call kOnTimer = {"libc.so.6!nanosleep;kernel!hrtimer_nanosleep;kernel!do_nanosleep", kSleep};
const Call kOnChild = {"libc.so.6!wait4;kernel!kernel_wait4;kernel!do_wait", kChild};
const Call kOnSocket = {"libc.so.6!recv;kernel!tcp_recvmsg;kernel!sk_wait_data", kNetwork};

// "lock", or "poll, idle".
std::string Verdict(const std::string& frames, const Call& call) {
  MadeProfile profile;
  const StackId stack = profile.MakeStack("libc.so.6!start_thread;" + frames + ";" + call.frames);
  const WaitVerdict verdict = WaitJudge(profile.names).Judge(stack, call.reason);
  return std::string(NameOf(verdict.reason)) + (verdict.idle == Idle::kYes ? ", idle" : "");
}

TEST(WaitSites, ASpinlockThatSleepsIsALockWhateverTheCallWasFor) {
  EXPECT_EQ(Verdict("worker;libc.so.6!pthread_cond_wait", {"kernel!futex_wait;kernel!rt_spin_lock", kLock}), "lock");
}

TEST(WaitSites, TheCLibraryTellsLocksFromConditionsWithOrWithoutItsDebugFile) {
  EXPECT_EQ(Verdict("worker;libc.so.6!pthread_mutex_lock;libc.so.6!libc.so.6+0x8612b", kOnFutex), "lock");
  EXPECT_EQ(Verdict("f;libc.so.6!___pthread_mutex_lock;libc.so.6!__GI___lll_lock_wait", kOnFutex), "lock");
  EXPECT_EQ(Verdict("f;libc.so.6!malloc;libc.so.6!__lll_lock_wait_private", kOnFutex), "lock");
  EXPECT_EQ(Verdict("f;libc.so.6!pthread_cond_wait;libc.so.6!libc.so.6+0x85f16", kOnFutex), "condition");
  EXPECT_EQ(Verdict("worker;libc.so.6!pthread_cond_wait;libc.so.6!__lll_lock_wait", kOnFutex), "lock");
  EXPECT_EQ(Verdict("f;__pthread_mutex_timedlock;__timedwait;__timedwait_cp", kOnFutex), "lock");
  EXPECT_EQ(Verdict("f;ld-musl-x86_64.so.1!pthread_cond_timedwait", kOnFutex), "condition");
  EXPECT_EQ(Verdict("worker;libc.so.6!syscall", kOnFutex), "futex");
  EXPECT_EQ(Verdict("f", {"kernel!do_futex;kernel!futex_lock_pi", kLock}), "lock");
}

TEST(WaitSites, AConditionIsIdleOnlyWhereAPoolWaitsForJobs) {
  const std::string wait = ";libc.so.6!pthread_cond_wait";
  for (const char* pool : {"pool_worker", "run;take_job", "run;JobQueue<int>::Pop", "app+0x1234"}) {
    EXPECT_EQ(Verdict(pool + wait, kOnFutex), "condition, idle") << pool;
  }
  for (const char* stuck : {"transfer", "worker;get_reply", "run;wait_for_workers", "run;wait_until_idle",
                            "app+0x99;app+0x1234", "take_job;read_config"}) {
    EXPECT_EQ(Verdict(stuck + wait, kOnFutex), "condition") << stuck;
  }
  EXPECT_EQ(Verdict("worker;libc.so.6!sem_wait", kOnFutex), "condition");
  EXPECT_EQ(Verdict("worker;std::__atomic_futex_unsigned_base::_M_futex_wait_until", kOnFutex), "condition");
  EXPECT_EQ(Verdict("take_job;libc.so.6!pthread_mutex_lock", kOnFutex), "lock");
}

TEST(WaitSites, ADaemonsMainLoopIsIdleAndAJobThatMakesTheSameCallIsNot) {
  EXPECT_EQ(Verdict("main", kOnTimer), "sleep, idle");
  EXPECT_EQ(Verdict("main;flush_snapshot", kOnTimer), "sleep");
  EXPECT_EQ(Verdict("main", kOnPoll), "poll, idle");
  EXPECT_EQ(Verdict("main;query;libpq.so.5!PQgetResult", kOnPoll), "poll");
  EXPECT_EQ(Verdict("main;libglib-2.0.so.0!g_main_loop_run", kOnPoll), "poll, idle");
  EXPECT_EQ(Verdict("main;libglib-2.0.so.0!g_main_loop_run;on_click", kOnPoll), "poll");
  EXPECT_EQ(Verdict("main;serve;loop", kOnEpoll), "poll, idle");
  EXPECT_EQ(Verdict("bash!main;bash!execute_command;bash!wait_for", kOnChild), "child, idle");
  EXPECT_EQ(Verdict("main;make_thumbnail;libc.so.6!system", kOnChild), "child");
  EXPECT_EQ(Verdict("main", kOnSocket), "network");
  EXPECT_EQ(Verdict("main;serve", {"kernel!__sys_accept4;kernel!inet_csk_accept", kNetwork}), "network, idle");
  EXPECT_EQ(Verdict("main", {kOnEpoll.frames, kStopped}), "stopped");
}

TEST(WaitSites, RuntimesParkedWorkersAreIdleAndTheirLocksAreNot) {
  EXPECT_EQ(Verdict("runtime.findRunnable;runtime.stopm;runtime.notesleep", kOnFutex), "condition, idle");
  EXPECT_EQ(Verdict("runtime.findRunnable;runtime.gcstopm;runtime.stopm;runtime.notesleep", kOnFutex), "gc");
  EXPECT_EQ(Verdict("runtime.stopm;runtime.lock2;runtime.futexsleep", kOnFutex), "lock");
  EXPECT_EQ(Verdict("f;std::sys::sync::mutex::futex::Mutex::lock_contended", kOnFutex), "lock");
  EXPECT_EQ(Verdict("f;<std::sys::sync::mutex::futex::Mutex>::lock_contended", kOnFutex), "lock");
  const std::string tokio = "tokio::runtime::blocking::pool::Inner::run;";
  const std::string condvar = "std::sys::sync::condvar::futex::Condvar::wait_timeout";
  EXPECT_EQ(Verdict("f;" + tokio + condvar, kOnFutex), "condition, idle");
  EXPECT_EQ(Verdict(tokio + "app::job;" + condvar, kOnFutex), "condition");
}

TEST(WaitSites, AWaitForTheCollectorIsGcInJavaAndNode) {
  const std::string wait = ";libc.so.6!pthread_cond_wait";
  for (const char* pause : {"Shop.add;ZPageAllocator::alloc_page_stall", "Shop.tidy;JVM_GC;ZDriver::collect",
                            "Shop.add;ObjectMonitor::enter;SafepointSynchronize::block",
                            "[compilation];v8::internal::LocalHeap::SleepInSafepoint", "f;[garbage collection]"}) {
    EXPECT_EQ(Verdict(pause + wait, kOnFutex), "gc") << pause;
  }
  EXPECT_EQ(Verdict("WorkerThread::run" + wait, kOnFutex), "condition, idle");
}

TEST(WaitSites, PythonsLocksStandForManyThings) {
  const std::string lock = ";PyThread_acquire_lock_timed;libc.so.6!sem_wait";
  const auto verdict = [](const std::string& frames) {
    MadeProfile profile;
    std::vector<FrameId> stack;
    for (const FrameId id :
         profile.names[profile.MakeStack("threading.py:Thread.run;" + frames + ";" + kOnFutex.frames)]) {
      Frame frame = profile.names[id];
      frame.runtime = profile.names[frame.function].starts_with("Py");
      stack.push_back(profile.names.Intern(frame));
    }
    const WaitVerdict found = WaitJudge(profile.names).Judge(profile.names.InternStack(stack), kLock);
    return std::string(NameOf(found.reason)) + (found.idle == Idle::kYes ? ", idle" : "");
  };
  EXPECT_EQ(verdict("app.py:take" + lock), "lock");
  EXPECT_EQ(verdict("app.py:take;threading.py:Semaphore.acquire;threading.py:Condition.wait" + lock), "lock");
  EXPECT_EQ(verdict("app.py:work;queue.py:Queue.get;threading.py:Condition.wait" + lock), "condition, idle");
  EXPECT_EQ(verdict("app.py:work;app.py:connect;queue.py:Queue.get;threading.py:Condition.wait" + lock), "condition");
  EXPECT_EQ(verdict("app.py:main;_base.py:Future.result;threading.py:Condition.wait" + lock), "condition");
  EXPECT_EQ(verdict("app.py:work;queue.py:Queue.get;PyEval_RestoreThread;[GIL];libc.so.6!pthread_cond_timedwait"),
            "gil");
}

TEST(WaitSites, AScriptIsNotTakenForTheGoPackageOfItsName) {
  MadeProfile profile;
  std::vector<FrameId> frames;
  for (const FrameId id :
       profile
           .names[profile.MakeStack("arbiter.py:run;base.py:init_process;sync.py:SyncWorker.wait;" + kOnPoll.frames)]) {
    Frame frame = profile.names[id];
    if (profile.names[frame.function].find(".py:") != std::string_view::npos) frame.kind = FrameKind::kScript;
    frames.push_back(profile.names.Intern(frame));
  }
  const StackId stack = profile.names.InternStack(frames);
  EXPECT_EQ(profile.names[profile.names[frames[WaitSite(profile.names, stack)]].function], "sync.py:SyncWorker.wait");
  EXPECT_EQ(WaitJudge(profile.names).Judge(stack, kPoll).idle, Idle::kYes);
}

TEST(WaitSites, AWaitThatIsAllInTheCLibraryHasTheNameOfItsCall) {
  MadeProfile profile;
  const StackId stack = profile.MakeStack(
      "libc.so.6!accept;libc.so.6!__syscall_cancel;libc.so.6!__internal_syscall_cancel;kernel!unix_accept");
  EXPECT_EQ(profile.names[profile.names[profile.names[stack][WaitSite(profile.names, stack)]].function], "accept");
}

TEST(WaitSites, RubysMarkersTellWhatItSleepsFor) {
  const std::string wait = ";libc.so.6!pthread_cond_wait";
  const std::string job = "libc.so.6!start_thread;run;job;";
  EXPECT_EQ(Verdict(job + "[GVL]" + wait, kOnFutex), "gil");
  EXPECT_EQ(Verdict(job + "[Mutex]" + wait, kOnFutex), "lock");
  EXPECT_EQ(Verdict(job + "[sleep]" + wait, kOnFutex), "sleep");
  EXPECT_EQ(Verdict(job + "rb_waitpid;[sleep]" + wait, kOnFutex), "child");
  EXPECT_EQ(Verdict(job + "block in ConnectionPool#take" + wait, kOnFutex), "condition");
  EXPECT_EQ(Verdict(job + "block in Puma::ThreadPool#spawn_thread" + wait, kOnFutex), "condition, idle");
}

TEST(WaitSites, PostgresqlWaitsForManyThingsInOneCall) {
  const std::string latch = ";WaitLatch;WaitEventSetWait";
  const std::string client = ";pq_getbyte;secure_read;WaitEventSetWait";
  EXPECT_EQ(Verdict("PostgresMain;PortalRun;heap_update;ProcSleep" + latch, kOnEpoll), "lock");
  EXPECT_EQ(Verdict("PostgresMain;LWLockAcquire;PGSemaphoreLock;libc.so.6!libc.so.6+0x90d90", kOnFutex), "lock");
  EXPECT_EQ(Verdict("PostgresMain;PortalRun;pg_sleep" + latch, kOnEpoll), "sleep");
  EXPECT_EQ(Verdict("PostgresMain;SyncRepWaitForLSN" + latch, kOnEpoll), "network");
  EXPECT_EQ(Verdict("PostgresMain" + client, kOnEpoll), "network, idle");
  EXPECT_EQ(Verdict("PostgresMain;PortalRun;DoCopy" + client, kOnEpoll), "network");
  EXPECT_EQ(Verdict("CheckpointerMain" + latch, kOnEpoll), "poll, idle");
}

TEST(WaitSites, AStoredVerdictNeedsNoStack) {
  MadeProfile profile;
  WaitJudge judge(profile.names);
  EXPECT_TRUE(judge.IsIdle({.type = SampleType::kBlocked, .reason = kPoll, .idle = Idle::kYes}));
  EXPECT_FALSE(judge.IsIdle({.type = SampleType::kBlocked, .reason = kPoll}));
}

TEST(WaitSites, APatternsPartsMatchInOrderAndDoNotOverlap) {
  EXPECT_TRUE(IsOneOf("___pthread_mutex_timedlock64", "lock *pthread_mutex_*lock*"));
  EXPECT_TRUE(IsOneOf("", "*"));
  for (const char* pattern : {"", "ab", "ab*ba", "*b*b*", "b*", "*b"}) EXPECT_FALSE(IsOneOf("aba", pattern)) << pattern;
}

TEST(Quotas, TheOneThatThrottledMostIsNamed) {
  MadeProfile profile;
  for (const auto& [cgroup, time] : {std::pair("/web", 20), {"/batch", 700}}) {
    profile.Put({}, "main", time,
                {.type = SampleType::kRunnable, .reason = kThrottled, .quota = profile.names.Intern(cgroup)});
  }
  EXPECT_THAT(SelectionNotes(profile, {}), testing::ElementsAre(testing::ContainsRegex("/batch .* 700.*--by quota")));
}

}  // namespace
}  // namespace profd::test
