// The one table of known wait sites. It says what a wait is for, whether its thread is idle, and which function asked
// for it.
//
// A wait starts with the kernel's reason and no evidence of idleness. Then each frame, from the innermost outwards,
// applies the first row that matches it and whose `when` holds the reason so far. So an outer frame, which knows more,
// has the last word. To teach profd a runtime, add its rows here and a stack of each to waits_test.cc.
#pragma once

#include <array>
#include <initializer_list>
#include <string_view>

#include "profd/profile/labels.h"

namespace profd::waits {

enum class Evidence : uint8_t {
  kNothing,
  kForWork,       // the thread has nothing to do
  kForWorkAtTop,  // the same, if its outermost function waits, so that no job is in hand
  kInJob,         // a job is held up; no guess overrules this
  kInKernelLock,  // whatever its call was going to wait for, it has not got that far
};

enum class Place : uint8_t {
  kUserFrame,
  kKernelFrame,
  // A guess from the function that asked to wait, whose name is matched in lower case and without underscores.
  kSite,
};

class Reasons {
 public:
  constexpr Reasons(std::initializer_list<WaitReason> reasons = {}) {
    for (const WaitReason reason : reasons) bits_ |= 1U << Index(reason);
  }
  constexpr bool Has(WaitReason reason) const { return (bits_ >> Index(reason) & 1U) != 0; }

 private:
  uint32_t bits_ = 0;
};

struct Row {
  // A frame matches by its function or by its file. Both are patterns for IsOneOf.
  std::string_view functions;
  std::string_view modules;
  Place place = Place::kUserFrame;
  bool plumbing = false;  // the wait belongs to its caller
  bool compiled = false;  // no script frame matches: "sync.*" is Go's package, and not sync.py
  Reasons when;
  bool of_client = false;                 // only on a socket that a client connected to
  WaitReason reason = WaitReason::kNone;  // kNone keeps the reason
  Evidence evidence = Evidence::kNothing;
};

using enum WaitReason;
using enum Evidence;
using enum Place;

// Whatever the rows say, these are never idle.
inline constexpr Reasons kNeverIdle = {kLock, kGil, kGc, kDisk, kPageFault, kStopped};

// clang-format off
inline constexpr auto kSites = std::to_array<Row>({
    // The kernel.
    {.functions = "__schedule* schedule* io_schedule* preempt_schedule* __cond_resched* context_switch "
                  "finish_task_switch* irqentry_exit* raw_irqentry_exit* wait_for_common* __wait_for_common "
                  "wait_for_completion* mutex_lock* __mutex_lock* rwsem_down* down_read* down_write* msleep* "
                  "usleep_range* rt_spin_lock* rt_read_lock rt_write_lock* rtlock_slowlock* rt_mutex_* rwbase_*",
     .place = kKernelFrame, .plumbing = true},
    // What every waker ends in.
    {.functions = "try_to_wake_up ttwu_* wake_up_* __wake_up* *_wake_function swake_up* complete complete_all",
     .place = kKernelFrame, .plumbing = true},
    {.functions = "futex_wait* __futex_wait futex_do_wait", .place = kKernelFrame, .when = {kLock}, .reason = kFutex},
    {.functions = "rt_spin_lock* rt_read_lock rt_write_lock* rtlock_slowlock* schedule_rtlock",
     .place = kKernelFrame, .when = {kLock}, .evidence = kInKernelLock},
    {.functions = "inet_csk_accept unix_accept *sys_accept* netlink_recvmsg ep_poll do_epoll_* *sys_epoll_* "
                  "io_wq_worker io_sq_thread inotify_read fanotify_read signalfd_read* *sys_pause *sigsuspend "
                  "*sigtimedwait n_tty_read devkmsg_read do_syslog fuse_dev_do_read kvm_vcpu_block vhost_task_fn",
     .place = kKernelFrame, .when = {kNetwork, kPoll, kSleep, kOther}, .evidence = kForWork},
    {.functions = "tcp*_recvmsg* udp*_recvmsg unix_*_recvmsg unix_stream_read_generic do_sys_poll do_restart_poll",
     .place = kKernelFrame, .when = {kNetwork, kPoll}, .of_client = true, .evidence = kForWork},
    // A daemon's main loop makes these calls, and so does a job that waits for a reply or for its next try.
    {.functions = "do_sys_poll do_restart_poll *sys_poll *sys_ppoll do_select core_sys_select *sys_io_uring_enter "
                  "do_nanosleep hrtimer_nanosleep* *sys_*nanosleep timerfd_read* do_wait kernel_wait*",
     .place = kKernelFrame, .when = {kPoll, kSleep, kChild}, .evidence = kForWorkAtTop},

    // glibc and musl. The plain names are for programs that link them in.
    {.functions = "__* _start pthread_* futex_* lll_* sem_*wait do_futex_wait start_thread thread_start clone clone3 syscall sleep "
                  "usleep nanosleep clock_nanosleep poll ppoll select pselect epoll_*wait accept accept4",
     .modules = "libc.so* libc-2.* libpthread* libgcc_s* ld-linux* ld-musl* [vdso]", .plumbing = true},
    {.functions = "*lll_lock_wait* *lll_mutex_lock* *pthread_mutex_*lock* *pthread_rwlock_*lock* *pthread_once* "
                  "mtx_*lock __lock __lockfile",
     .when = {kFutex}, .reason = kLock},
    {.functions = "*pthread_cond_*wait* cnd_*wait", .when = {kFutex}, .reason = kCondition},
    // A semaphore often serves as a lock.
    {.functions = "sem_*wait __new_sem_wait* *_sem_*wait* *pthread_barrier_wait",
     .when = {kFutex}, .reason = kCondition, .evidence = kInJob},
    {.functions = "*pthread_*join* thrd_join", .when = {kFutex}, .reason = kCondition, .evidence = kForWorkAtTop},

    // C++, and the namespace that Rust shares with it.
    {.functions = "std::* <std::* core::* <core::* <alloc::*", .modules = "libstdc++* libc++*", .plumbing = true},
    {.functions = "__cxa_guard_acquire std::*shared_mutex*::lock* std::*timed_mutex::*lock* absl::*Mutex::*Lock*",
     .when = {kFutex, kCondition}, .reason = kLock},
    {.functions = "std::__atomic_futex_unsigned* std::*__assoc_sub_state::*wait* std::*future*::get std::*future*::wait* "
                  "std::latch::* std::counting_semaphore* std::__atomic_semaphore*",
     .when = {kFutex, kCondition}, .reason = kCondition, .evidence = kInJob},
    {.functions = "std::condition_variable*wait* std::*__atomic_wait* std::*__platform_wait* std::*__libcpp_atomic_wait",
     .when = {kFutex}, .reason = kCondition},

    // Rust.
    {.functions = "parking_lot* <parking_lot* crossbeam* <crossbeam* tokio::*park* <tokio::*park*", .plumbing = true},
    {.functions = "*std::sys*::lock_contended *std::sys*::read_contended *std::sys*::write_contended "
                  "*std::sys*::Once*::call *parking_lot::raw_*::lock_*slow",
     .when = {kFutex}, .reason = kLock},
    {.functions = "*std::*Condvar*::wait* *std::*::park *std::*::park_timeout *std::sync::mp*::recv* "
                  "*parking_lot::condvar::*wait* *crossbeam_channel::*recv*",
     .when = {kFutex}, .reason = kCondition},
    {.functions = "*tokio::runtime::*::park::Parker*::park* *tokio::runtime::*::worker::Context*::park* "
                  "*rayon_core::sleep::Sleep*::sleep",
     .when = {kFutex, kCondition}, .reason = kCondition, .evidence = kForWork},
    {.functions = "*tokio::runtime::blocking::pool::*", .place = kSite, .when = {kCondition}, .evidence = kForWork},

    // Go. A goroutine that waits gives up its thread, so these are the waits of the runtime itself.
    {.functions = "runtime.* runtime/* syscall.* internal/* sync.* os.* time.Sleep", .plumbing = true, .compiled = true},
    {.functions = "runtime.lock2", .when = {kFutex, kSleep}, .reason = kLock},
    {.functions = "runtime.gcstopm runtime.stopTheWorld* runtime.forEachP*", .when = {kFutex, kCondition}, .reason = kGc},
    {.functions = "runtime.stopm runtime.stoplockedm runtime.templateThread runtime.sysmon *signal_recv",
     .when = {kFutex}, .reason = kCondition, .evidence = kForWork},
    {.functions = "runtime.sysmon", .when = {kSleep}, .evidence = kForWork},

    // Python. All of its waits are on locks, and the script frames tell what those stand for.
    {.functions = "[GIL* take_gil", .when = {kFutex, kCondition, kLock}, .reason = kGil},
    {.functions = "threading.py:* queue.py:* selectors.py:* socket.py:* ssl.py:* _base.py:*result", .modules = "_queue.*", .plumbing = true},
    {.functions = "PyThread_acquire_lock* _PyMutex_Lock* _PyParkingLot_Park", .when = {kFutex, kCondition}, .reason = kLock},
    {.functions = "threading.py:*wait threading.py:*join threading.py:*_tstate_lock threading.py:_shutdown _queue_SimpleQueue_get*",
     .modules = "_queue.*", .when = {kLock}, .reason = kCondition, .evidence = kForWorkAtTop},
    {.functions = "threading.py:*acquire threading.py:*__enter__", .when = {kCondition}, .reason = kLock},
    {.functions = "_base.py:*result queue.py:*put", .when = {kCondition}, .evidence = kInJob},
    {.functions = "pysleep time_sleep", .when = {kPoll}, .reason = kSleep, .evidence = kForWorkAtTop},
    {.functions = "socketserver.py:*serveforever sync.py:*wait arbiter.py:*sleep", .place = kSite, .when = {kPoll}, .evidence = kForWork},

    // node. Its event loop waits in epoll, and libuv's conditions are those of its pools.
    {.functions = "uv_cond_*wait uv_sem_wait", .when = {kFutex, kCondition}, .reason = kCondition, .evidence = kForWork},
    {.functions = "[garbage* v8::internal::LocalHeap::SleepIn* v8::internal::IsolateSafepoint::Wait*",
     .when = {kFutex, kCondition, kLock}, .reason = kGc},
    {.functions = "node::*DrainTasks node::*BlockingDrain v8::internal::FutexEmulation::Wait*",
     .when = {kFutex, kCondition}, .reason = kCondition, .evidence = kInJob},
    {.functions = "node::SyncProcessRunner::*", .when = {kPoll}, .reason = kChild, .evidence = kInJob},

    // PHP, by its built-in functions.
    {.functions = "flock() sem_acquire() SplFileObject::flock()", .when = {kOther}, .reason = kLock},

    // Ruby sleeps in poll or on a condition, whatever for. The markers come from the state of its thread.
    {.functions = "[GVL*", .when = {kFutex, kCondition, kLock, kPoll}, .reason = kGil},
    {.functions = "[Mutex]", .when = {kFutex, kCondition, kPoll}, .reason = kLock},
    {.functions = "[sleep]", .when = {kFutex, kCondition, kPoll}, .reason = kSleep, .evidence = kForWorkAtTop},
    {.functions = "[Queue] [ConditionVariable] [asleep]",
     .when = {kFutex, kCondition, kPoll}, .reason = kCondition, .evidence = kForWorkAtTop},
    {.functions = "rb_waitpid rb_process_status_wait", .when = {kSleep, kCondition}, .reason = kChild, .evidence = kForWorkAtTop},
    {.functions = "block*threadpool*", .place = kSite, .when = {kCondition}, .evidence = kForWork},

    // Java. HotSpot parks a thread on a condition variable, whatever it waits for.
    {.functions = "java.util.concurrent.locks.* java.util.concurrent.*Queue* java.util.concurrent.*Future* "
                  "java.util.concurrent.CountDownLatch* java.util.concurrent.Semaphore* java.util.concurrent.TimeUnit.* "
                  "java.util.concurrent.ForkJoinPool.*Block java.util.concurrent.ForkJoinTask* java.lang.Object.wait* "
                  "java.lang.Thread.* java.lang.VirtualThread* java.io.* java.net.* jdk.internal.* sun.misc.* sun.nio.* "
                  "*$$Lambda*",
     .modules = "libjli.so libjava.so libnio.so libnet.so", .plumbing = true},
    {.functions = "SafepointSynchronize::* SafepointMechanism::process* VMThread::execute* VM_Operation::evaluate* "
                  "JVM_GC *PageAllocator::alloc_page_stall* ShenandoahControlThread::handle_alloc_failure*",
     .when = {kFutex, kCondition, kLock, kSleep}, .reason = kGc},
    {.functions = "ObjectMonitor::enter* ObjectMonitor::EnterI* ObjectMonitor::ReenterI* ObjectMonitor::reenter* "
                  "*Runtime*::monitorenter* SharedRuntime::complete_monitor_locking* java.util.concurrent.locks.*Lock.lock* "
                  "java.util.concurrent.locks.*Lock.tryLock java.util.concurrent.locks.StampedLock.*Lock*",
     .when = {kFutex, kCondition}, .reason = kLock},
    {.functions = "JVM_Sleep* java.lang.Thread.sleep*", .when = {kFutex, kCondition}, .reason = kSleep, .evidence = kForWorkAtTop},
    {.functions = "java.lang.Thread.join java.lang.Object.wait java.util.concurrent.*Queue.take java.util.concurrent.*Queue.poll",
     .when = {kCondition}, .evidence = kForWorkAtTop},
    {.functions = "java.util.concurrent.*Future*.get java.util.concurrent.*Future.join java.util.concurrent.*Queue.put",
     .when = {kCondition}, .evidence = kInJob},
    {.functions = "java.util.concurrent.ThreadPoolExecutor.getTask java.util.concurrent.ForkJoinPool.awaitWork "
                  "java.util.TimerThread.mainLoop java.lang.ref.*ReferenceQueue.remove* java.lang.ref.Reference$ReferenceHandler.run "
                  "JLI_Launch Threads::destroy_vm* VMThread::run* WatcherThread::run* ConcurrentGCThread::run* GangWorker::* "
                  "WorkerThread::run* GCTaskThread::run* CompileQueue::get* *Thread::*_thread_entry* "
                  "NotificationThread::notification_thread* NMethodSweeper::sweeper_loop* signal_thread_entry*",
     .when = {kFutex, kCondition}, .reason = kCondition, .evidence = kForWork},

    // PostgreSQL, by functions that a stripped server exports. It waits for nearly everything in epoll.
    {.functions = "WaitEventSetWait* WaitLatch* PGSemaphoreLock pg_usleep", .plumbing = true},
    {.functions = "ProcSleep LockBufferForCleanup LWLockAcquire* LWLockWaitForVar s_lock",
     .when = {kPoll, kFutex, kCondition, kSleep}, .reason = kLock},
    {.functions = "ConditionVariable*Sleep ProcWaitForSignal", .when = {kPoll}, .reason = kCondition, .evidence = kInJob},
    {.functions = "secure_read secure_write SyncRepWaitForLSN", .when = {kPoll}, .reason = kNetwork, .evidence = kInJob},
    {.functions = "pq_getbyte", .when = {kNetwork}, .evidence = kForWork},
    {.functions = "pg_sleep vacuum_delay_point CheckpointWriteDelay", .when = {kPoll}, .reason = kSleep, .evidence = kInJob},
    {.functions = "PortalRun* *ExecutorRun", .when = {kPoll, kNetwork}, .evidence = kInJob},

    // Event loops, and programs that sleep or wait for a child only when they have nothing else to do.
    {.modules = "libglib-2.0* libevent* libev.so* libuv.so* postgres sshd* tmux screen dbus-daemon rsyslogd chronyd "
                "ntpd dhclient sudo",
     .place = kSite, .when = {kPoll}, .evidence = kForWork},
    {.modules = "bash dash zsh busybox make su login sudo timeout tini* dumb-init cron crond atd sleep tail",
     .place = kSite, .when = {kChild, kSleep}, .evidence = kForWork},
    {.modules = "libjemalloc*", .place = kSite, .when = {kCondition}, .evidence = kForWork},

    // A pool's queue. A stripped program has only the place of the wait to go by.
    {.functions = "*dequeue* *queue*pop* *queue*take* *queueget* *queue*::get* *takejob* *getjob *nextjob* *popjob* "
                  "*taketask* *gettask *nexttask* *poptask* *takework *getwork *nextwork *forwork idle* *::idle*",
     .place = kSite, .when = {kCondition}, .evidence = kForWork},
    {.functions = "*worker* *pool* *background* *+0x*", .place = kSite, .when = {kCondition}, .evidence = kForWorkAtTop},
});
// clang-format on

}  // namespace profd::waits
