#include "daemon/kernel/wait_reason.h"

#include <array>

#include "daemon/arch/arch.h"

namespace profd::kernel {
namespace {

// The kernel's TASK_* bits, the same from 6.1 on.
constexpr uint32_t kTaskUninterruptible = 0x2;
constexpr uint32_t kTaskStoppedOrTraced = 0x4 | 0x8;
constexpr uint32_t kTaskNoLoad = 0x400;
constexpr uint32_t kTaskOnSpinlock = 0x1000;  // which sleeps on a real-time kernel
constexpr uint32_t kTaskFrozen = 0x8000;

struct ReasonRule {
  WaitReason reason;
  std::string_view functions;
};

// What is inlined differs from build to build, and stacks of sleeping tasks lack most __sched functions, so each
// rule names several levels of its path. Primitives that anything may wait in, such as schedule_timeout, are left out.
constexpr auto kReasonRules = std::to_array<ReasonRule>({
    {WaitReason::kStopped, "do_signal_stop ptrace_stop do_freezer_trap __refrigerator"},
    {WaitReason::kLock,
     "futex_* __futex_wait do_futex sys_futex* mutex_lock* __mutex_lock* __ww_mutex_lock* rt_mutex_* rwsem_down_* "
     "down_read* down_write* __down* percpu_rwsem_wait percpu_down_write __percpu_down_read locks_lock_inode_wait "
     "flock_lock_inode_wait fcntl_setlk do_lock_file_wait sys_flock do_semtimedop __do_semtimedop __lock_sock "
     "mmap_read_lock* mmap_write_lock* rtnl_lock* rt_spin_lock* rt_read_lock rt_write_lock* rtlock_slowlock* "
     "schedule_rtlock rwbase_* __rwbase_read_lock"},
    {WaitReason::kPipe,
     "pipe_read pipe_write anon_pipe_* fifo_pipe_* pipe_wait_* fifo_open wait_for_partner ipipe_prep opipe_prep"},
    {WaitReason::kPoll,
     "ep_poll do_epoll_* sys_epoll_* do_poll do_sys_poll do_restart_poll sys_poll sys_ppoll do_select "
     "core_sys_select sys_select sys_pselect6 io_cqring_wait* sys_io_uring_enter io_wq_worker io_sq_thread "
     "eventfd_read inotify_read fanotify_read signalfd_read*"},
    {WaitReason::kNetwork,
     "sk_wait_data sk_stream_wait_* __skb_wait_for_more_packets sock_alloc_send_pskb inet_csk_accept tcp_* udp_* "
     "inet_* __inet_stream_connect inet6_* unix_* __unix_dgram_recvmsg netlink_recvmsg vsock_* rpc_wait_bit_killable "
     "sock_recvmsg sock_sendmsg sock_read_iter sock_write_iter sys_accept* sys_connect sys_recv* sys_sendto "
     "sys_sendmsg sys_sendmmsg"},
    {WaitReason::kSleep,
     "do_nanosleep hrtimer_nanosleep* common_nsleep* do_cpu_nanosleep sys_nanosleep sys_clock_nanosleep msleep* "
     "usleep_range* timerfd_read* sys_pause sigsuspend sys_rt_sigsuspend do_sigtimedwait sys_rt_sigtimedwait"},
    {WaitReason::kChild, "do_wait kernel_wait* sys_wait4 sys_waitid wait_for_vfork_done sys_vfork"},
    {WaitReason::kDisk,
     "io_schedule* bit_wait_io folio_wait_* __folio_lock* __wait_on_buffer __lock_buffer submit_bio* blk_* blkdev_* "
     "rq_qos_wait balance_dirty_pages* wb_wait_for_completion inode_wait_for_writeback jbd2_* "
     "wait_transaction_locked ext4_* xfs_* xlog_* btrfs_* f2fs_* iomap_* __iomap_dio_rw vfs_fsync* sys_fsync "
     "sys_fdatasync ksys_sync sys_syncfs do_io_getevents"},
});

// "sys_poll" for the entries of that system call, and for "__se_sys_poll" and "__do_sys_poll".
std::string_view WithoutSyscallWrapper(std::string_view function) {
  const std::string_view prefix = function.substr(0, function.find("sys_"));
  const bool wraps =
      prefix == arch::kSyscallPrefix || prefix == arch::kSyscallPrefix32 || IsOneOf(prefix, "__se_ __do_");
  return wraps ? function.substr(prefix.size()) : function;
}

WaitReason InnermostReason(KernelFunctions stack) {
  // vfork waits in kernel_clone itself, which is also the caller of all that a fork can wait for.
  const size_t clone = FindFunction(stack, "kernel_clone");
  if (clone < stack.size() && (clone == 0 || stack[clone - 1].starts_with("wait_for_co"))) return WaitReason::kChild;
  for (const std::string_view function : stack) {
    for (const ReasonRule& rule : kReasonRules) {
      if (IsOneOf(WithoutSyscallWrapper(function), rule.functions)) return rule.reason;
    }
  }
  const bool named = std::ranges::any_of(stack, [](std::string_view function) { return !function.empty(); });
  return named ? WaitReason::kOther : WaitReason::kUnknown;
}

// A kernel thread waits for work in a state that adds nothing to the load average.
bool HasNothingToDo(KernelFunctions stack, const KernelSnapshot& snapshot) {
  if (!snapshot.kernel_thread || snapshot.work_function != 0 || HasFunction(stack, kWorkRunners)) return false;
  const bool adds_load = (snapshot.task_state & (kTaskUninterruptible | kTaskNoLoad)) == kTaskUninterruptible;
  // One that was created and not yet started is the exception.
  return !adds_load || (!stack.empty() && stack.front() == "kthread");
}

}  // namespace

WaitReason ReasonForWait(KernelFunctions stack, const KernelSnapshot& snapshot) {
  if ((snapshot.task_state & (kTaskStoppedOrTraced | kTaskFrozen)) != 0) return WaitReason::kStopped;
  if ((snapshot.task_state & kTaskOnSpinlock) != 0) return WaitReason::kLock;
  if (HasFunction(stack, arch::kPageFaultEntries) || HasFunction(stack, "handle_mm_fault"))
    return WaitReason::kPageFault;
  const WaitReason reason = InnermostReason(stack);
  // io_uring counts as iowait whatever it waits for.
  if (snapshot.in_iowait && reason != WaitReason::kPoll) return WaitReason::kDisk;
  if (reason != WaitReason::kLock && reason != WaitReason::kNetwork && HasNothingToDo(stack, snapshot)) {
    return WaitReason::kIdleKernelThread;
  }
  return reason;
}

}  // namespace profd::kernel
