#include "tests/unit/kernel/fake_kernel.h"

namespace profd {
namespace {

using KernelWork = FakeKernel;

TEST_F(KernelWork, TheInnermostModuleOwnsTheCoreFunctionsThatItCalls) {
  EXPECT_EQ(NameStack("memcpy inner:copy outer:submit vfs_write").owner, "inner");
  EXPECT_EQ(NameStack("memcpy vfs_write").owner, "kernel");
}

TEST_F(KernelWork, ATailCallingWorkItemKeepsItsOwnerAndItsFrame) {
  const Named named = NameStack("delay_tsc process_one_work worker_thread kthread", {}, "drv:flush", "worker_thread");
  EXPECT_EQ(named.frames, "delay_tsc flush process_one_work worker_thread kthread");
  EXPECT_EQ(named.owner, "drv");
  EXPECT_EQ(named.work_function, "flush");
  EXPECT_EQ(NameStack("drv:flush process_one_work", {}, "drv:flush").frames, "flush process_one_work");
}

TEST_F(KernelWork, ATailCallingThreadKeepsItsOwnerAndItsFrame) {
  const Named named = NameStack("delay_tsc kthread ret_from_fork", {}, "", "drv:pager");
  EXPECT_EQ(named.frames, "delay_tsc pager kthread ret_from_fork");
  EXPECT_EQ(named.owner, "drv");
}

TEST_F(KernelWork, ASoftirqAtInterruptExitIsNotTheBystanders) {
  const Named named = NameStack(
      "ip_rcv net_rx_action handle_softirqs __irq_exit_rcu common_interrupt asm_common_interrupt drv:flush "
      "process_one_work",
      {}, "drv:flush");
  EXPECT_EQ(named.frames, "ip_rcv net_rx_action handle_softirqs [softirq: NET_RX]");
  EXPECT_EQ(named.context, Context::kSoftirq);
  EXPECT_EQ(named.interrupt, "NET_RX");
  EXPECT_EQ(named.owner, "kernel");
  EXPECT_EQ(named.work_function, "");
}

TEST_F(KernelWork, ASoftirqThatATaskRunsItselfKeepsItsFrames) {
  const Named named = NameStack("net_rx_action __do_softirq do_softirq.part.0 __local_bh_enable_ip tcp_sendmsg");
  EXPECT_EQ(named.frames, "net_rx_action __do_softirq [softirq: NET_RX] do_softirq __local_bh_enable_ip tcp_sendmsg");
  EXPECT_EQ(named.interrupt, "");
  EXPECT_EQ(NameStack("drv:poll handle_softirqs run_ksoftirqd", {.softirq = 6}).frames,
            "poll handle_softirqs [softirq: TASKLET] run_ksoftirqd");
}

TEST_F(KernelWork, AWakeUpFromAnInterruptIsNamedAfterItsSource) {
  const auto waker = [&](std::string_view stack) {
    return NameStack(fmt::format("BPF BPF bpf_trace_run1 try_to_wake_up {}", stack),
                     {.origin = kernel::StackOrigin::kWaker});
  };
  const Named timer = waker("hrtimer_wakeup sysvec_apic_timer_interrupt asm_sysvec_apic_timer_interrupt vfs_read");
  EXPECT_EQ(timer.frames,
            "try_to_wake_up hrtimer_wakeup sysvec_apic_timer_interrupt asm_sysvec_apic_timer_interrupt "
            "[hardirq: timer]");
  EXPECT_EQ(
      waker("nvme:nvme_irq __handle_irq_event_percpu asm_common_interrupt net_rx_action handle_softirqs").interrupt,
      "nvme_irq");
  EXPECT_EQ(waker("call_timer_fn run_timer_softirq handle_softirqs __local_bh_enable_ip").interrupt, "timer");
  EXPECT_EQ(waker("pipe_write vfs_write").interrupt, "");
  EXPECT_EQ(waker("do_exit get_signal irqentry_exit_to_user_mode asm_sysvec_reschedule_ipi").interrupt, "");
}

TEST_F(KernelWork, APageFaultIsNotAnInterrupt) {
  EXPECT_EQ(NameStack("handle_mm_fault exc_page_fault asm_exc_page_fault").context, Context::kTask);
}

TEST_F(KernelWork, AWaitShowsNeitherOurHookNorTheScheduler) {
  const kernel::KernelSnapshot wait{.origin = kernel::StackOrigin::kWait};
  EXPECT_EQ(NameStack("BPF BPF bpf_trace_run1 __schedule schedule pipe_read", wait).frames, "pipe_read");
  EXPECT_EQ(NameStack("finish_task_switch.isra.0 __schedule schedule drv:wait vfs_read", wait).frames, "wait vfs_read");
  EXPECT_EQ(NameStack("drv:wait vfs_read", wait).frames, "wait vfs_read");
  // The interrupt that takes the stack, and a softirq that came first.
  EXPECT_EQ(NameStack("BPF bpf_trace_run1 asm_sysvec_irq_work net_rx_action handle_softirqs asm_common_interrupt "
                      "finish_task_switch.isra.0 __schedule schedule pipe_read",
                      wait)
                .frames,
            "pipe_read");
}

TEST_F(KernelWork, AStackAtTheKernelsLimitIsMarkedAsCut) {
  std::string stack;
  for (int i = 0; i < 126; ++i) stack += "recurse ";
  EXPECT_THAT(NameStack(stack).frames, testing::EndsWith("recurse"));
  EXPECT_THAT(NameStack(stack + "recurse").frames, testing::EndsWith("[truncated: kernel stack too deep]"));
}

TEST_F(KernelWork, EachWaitHasItsReason) {
  const std::map<std::string, WaitReason> reasons{
      {"futex_wait_queue futex_wait do_futex", WaitReason::kLock},
      {"__mutex_lock.constprop.0 pipe_read", WaitReason::kLock},
      {"schedule_rtlock rtlock_slowlock_locked rt_spin_lock ep_poll", WaitReason::kLock},
      {"anon_pipe_read vfs_read", WaitReason::kPipe},
      {"schedule_timeout unix_stream_read_generic sock_recvmsg", WaitReason::kNetwork},
      {"schedule_hrtimeout_range_clock __se_sys_epoll_wait", WaitReason::kPoll},
      {"hrtimer_nanosleep __x64_sys_clock_nanosleep", WaitReason::kSleep},
      {"jbd2:jbd2_log_wait_commit ext4:ext4_sync_file", WaitReason::kDisk},
      {"io_schedule filemap_fault handle_mm_fault", WaitReason::kPageFault},
      {"do_wait kernel_wait4", WaitReason::kChild},
      {"wait_for_completion_state kernel_clone __do_sys_clone3", WaitReason::kChild},
      {"do_signal_stop get_signal", WaitReason::kStopped},
      {"wait_woken n_tty_read", WaitReason::kOther}};
  for (const auto& [stack, reason] : reasons) {
    EXPECT_EQ(NameStack(stack, {.origin = kernel::StackOrigin::kWait, .task_state = 1}).reason, reason) << stack;
  }
}

TEST_F(KernelWork, AKernelThreadIsIdleOnlyWhenItHasNothingToDo) {
  const auto reason = [&](std::string_view stack, uint32_t state, bool iowait = false) {
    return NameStack(
               stack,
               {.origin = kernel::StackOrigin::kWait, .kernel_thread = true, .in_iowait = iowait, .task_state = state})
        .reason;
  };
  EXPECT_EQ(reason("worker_thread kthread", 0x402), WaitReason::kIdleKernelThread);
  EXPECT_EQ(reason("worker_thread kthread", 0x1000), WaitReason::kLock);
  EXPECT_EQ(reason("kswapd kthread", 1), WaitReason::kIdleKernelThread);
  EXPECT_EQ(reason("__wait_on_buffer kjournald2 kthread", 2, true), WaitReason::kDisk);
  EXPECT_EQ(reason("rwsem_down_read_slowpath khugepaged kthread", 2), WaitReason::kLock);
  EXPECT_EQ(reason("msleep_interruptible drv:reset process_one_work worker_thread", 1), WaitReason::kSleep);
}

}  // namespace
}  // namespace profd
