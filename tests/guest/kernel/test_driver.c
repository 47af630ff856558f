// A driver that works in each of the ways that hide from other profilers, and measures its own CPU time.
// Write "JOB AMOUNT" to /proc/test_driver: the write returns when the job is done. Reading gives "NAME VALUE" lines,
// with times in microseconds.
#ifdef CONFIG_X86
#include <asm/tsc.h>
#define DELAY_KHZ tsc_khz
#else
#define DELAY_KHZ (loops_per_jiffy * HZ / 1000)
#endif
#include <linux/completion.h>
#include <linux/delay.h>
#include <linux/hrtimer.h>
#include <linux/interrupt.h>
#include <linux/irq.h>
#include <linux/kthread.h>
#include <linux/module.h>
#include <linux/proc_fs.h>
#include <linux/seq_file.h>
#include <linux/uaccess.h>
#include <linux/workqueue.h>

#define FRAME __attribute__((noipa))
#define INTERRUPT_PERIOD_MS 10
#define INTERRUPT_BURN_US 3000
#define SHORT_CALL_US 200
#define STALL_NS 5000

static DEFINE_MUTEX(one_job);
static DECLARE_COMPLETION(done);
static unsigned long amount;
static u64 used_ns;
static u64 unstalled_ns, unstalled_calls;
static struct task_struct* runner;
static u64 runner_started_ns;
static u64 ticked_ns;  // what timer ticks saw of the runners' time
static u64 runner_ticked_ns;

// __delay counts cycles of the CPU's own clock.
static unsigned long loops_for_us(unsigned long us) { return DELAY_KHZ * us / 1000; }

static __always_inline void begin_running(void) {
  runner = current;
  runner_started_ns = current->se.sum_exec_runtime;
  runner_ticked_ns = current->stime;
}

// The time goes to core kernel code, with only this frame of ours above it.
static __always_inline void burn_and_finish(void) {
  begin_running();
  __delay(loops_for_us(amount * 1000));
  complete(&done);
}

FRAME static int driver_thread(void* unused) {
  burn_and_finish();
  while (!kthread_should_stop()) schedule_timeout_interruptible(1);
  return 0;
}

FRAME static void driver_work(struct work_struct* work) {
  burn_and_finish();
  barrier();
}
static DECLARE_WORK(work, driver_work);
static DECLARE_DELAYED_WORK(delayed_work, driver_work);

FRAME static void driver_tail_work(struct work_struct* work) {
  begin_running();
  __delay(loops_for_us(amount * 1000));
}
static DECLARE_WORK(tail_work, driver_tail_work);

FRAME static void driver_first_link(struct work_struct* link) { queue_work(system_unbound_wq, &work); }
static DECLARE_WORK(first_link, driver_first_link);

FRAME static void driver_kthread_work(struct kthread_work* work) {
  burn_and_finish();
  barrier();
}
static struct kthread_worker* worker;
static DEFINE_KTHREAD_WORK(kthread_work, driver_kthread_work);

static __always_inline void burn_in_interrupt(void) {
  const u64 start = ktime_get_ns();
  __delay(loops_for_us(INTERRUPT_BURN_US));
  used_ns += ktime_get_ns() - start;
  if (--amount == 0) complete(&done);
}

FRAME static irqreturn_t driver_irq(int number, void* unused) {
  burn_in_interrupt();
  return IRQ_HANDLED;
}
static int irq;

FRAME static void driver_tasklet(struct tasklet_struct* tasklet) {
  if (amount > 0) burn_in_interrupt();
  barrier();
}
static DECLARE_TASKLET(tasklet, driver_tasklet);

static struct hrtimer timer;
static enum { QUEUE_WORK, RAISE_IRQ, RAISE_SOFTIRQ } timer_job;

static enum hrtimer_restart driver_timer(struct hrtimer* unused) {
  if (timer_job == QUEUE_WORK) queue_work(system_unbound_wq, &work);
  if (timer_job == QUEUE_WORK || amount == 0) return HRTIMER_NORESTART;
  if (timer_job == RAISE_IRQ) generic_handle_irq(irq);
  if (timer_job == RAISE_SOFTIRQ) tasklet_schedule(&tasklet);
  hrtimer_forward_now(&timer, ms_to_ktime(INTERRUPT_PERIOD_MS));
  return HRTIMER_RESTART;
}

static void start_timer(int job) {
  timer_job = job;
  hrtimer_start(&timer, ms_to_ktime(INTERRUPT_PERIOD_MS), HRTIMER_MODE_REL_PINNED_HARD);
}

// These two measure themselves from within, as a probe sees them.
FRAME static void driver_short_call(void) {
  const u64 start = ktime_get_ns();
  const u64 waited = current->sched_info.run_delay;
  __delay(loops_for_us(SHORT_CALL_US));
  used_ns += ktime_get_ns() - start - (current->sched_info.run_delay - waited);
}

FRAME static void driver_nested_sleep(int depth) {
  if (depth > 1) driver_nested_sleep(depth - 1);
  if (depth == 1) usleep_range(2000, 2000);
  barrier();
}

FRAME static void driver_make_calls(void) {
  for (; amount > 0; amount--) {
    driver_short_call();
    if (amount % 50 == 0) driver_nested_sleep(3);
  }
  complete(&done);
}

// Shorter than its probes. Its clock misses half of the first reading and half of the last, so it adds one.
FRAME static void driver_brief_call(void) {
  const u64 start = ktime_get_ns();
  const u64 reading = ktime_get_ns() - start;
  const u64 took = ktime_get_ns() - start + min_t(u64, reading, STALL_NS);
  used_ns += took;
  if (took > STALL_NS) return;
  unstalled_ns += took;
  unstalled_calls++;
}

// With interrupts off, as in a handler.
FRAME static void driver_make_brief_calls(void) {
  for (; amount > 0; amount--) {
    local_irq_disable();
    driver_brief_call();
    local_irq_enable();
  }
  complete(&done);
}

static int run_job(const char* job) {
  struct task_struct* thread = NULL;
  if (!strcmp(job, "thread")) {
    thread = kthread_run(driver_thread, NULL, "test_driver_with_a_long_name");
    if (IS_ERR(thread)) return PTR_ERR(thread);
  } else if (!strcmp(job, "work")) {
    queue_work(system_unbound_wq, &work);
  } else if (!strcmp(job, "tail")) {
    queue_work(system_unbound_wq, &tail_work);
    flush_work(&tail_work);
    complete(&done);
  } else if (!strcmp(job, "delayed")) {
    queue_delayed_work(system_unbound_wq, &delayed_work, msecs_to_jiffies(30));
  } else if (!strcmp(job, "chain")) {
    queue_work(system_unbound_wq, &first_link);
  } else if (!strcmp(job, "kthread_work")) {
    kthread_queue_work(worker, &kthread_work);
  } else if (!strcmp(job, "timer_work")) {
    start_timer(QUEUE_WORK);
  } else if (!strcmp(job, "hardirq")) {
    start_timer(RAISE_IRQ);
  } else if (!strcmp(job, "softirq")) {
    start_timer(RAISE_SOFTIRQ);
  } else if (!strcmp(job, "calls")) {
    driver_make_calls();
  } else if (!strcmp(job, "brief")) {
    driver_make_brief_calls();
  } else {
    return -EINVAL;
  }
  wait_for_completion(&done);
  hrtimer_cancel(&timer);
  if (runner) {
    used_ns += runner->se.sum_exec_runtime - runner_started_ns;
    ticked_ns += runner->stime - runner_ticked_ns;
  }
  runner = NULL;
  if (thread) kthread_stop(thread);
  return 0;
}

static ssize_t write_job(struct file* file, const char __user* from, size_t size, loff_t* position) {
  char text[64] = "";
  char job[16];
  unsigned long wanted;
  int error;
  if (size >= sizeof text || copy_from_user(text, from, size)) return -EINVAL;
  if (sscanf(text, "%15s %lu", job, &wanted) != 2 || wanted == 0) return -EINVAL;
  mutex_lock(&one_job);
  amount = wanted;
  error = run_job(job);
  mutex_unlock(&one_job);
  return error ? error : size;
}

static int show_truth(struct seq_file* file, void* unused) {
  seq_printf(file, "used %llu\nticked %llu\n", used_ns / 1000, ticked_ns / 1000);
  if (unstalled_calls) seq_printf(file, "typical_brief_ns %llu\n", unstalled_ns / unstalled_calls);
  return 0;
}
static int open_truth(struct inode* inode, struct file* file) { return single_open(file, show_truth, NULL); }

static const struct proc_ops operations = {
    .proc_open = open_truth, .proc_read = seq_read, .proc_write = write_job, .proc_release = single_release};

static int __init start_driver(void) {
  // With no owner: request_irq would pin that module, and this one could not be removed.
  irq = __irq_alloc_descs(-1, 0, 1, NUMA_NO_NODE, NULL, NULL);
  if (irq < 0) return irq;
  irq_set_chip_and_handler(irq, &dummy_irq_chip, handle_simple_irq);
  irq_clear_status_flags(irq, IRQ_NOREQUEST);
  worker = kthread_create_worker(0, "test_worker");
  if (IS_ERR(worker) || request_irq(irq, driver_irq, 0, "test_driver", NULL)) return -ENODEV;
  hrtimer_init(&timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED_HARD);
  timer.function = driver_timer;
  proc_create("test_driver", 0600, NULL, &operations);
  return 0;
}

static void __exit stop_driver(void) {
  remove_proc_entry("test_driver", NULL);
  flush_work(&work);
  flush_delayed_work(&delayed_work);
  tasklet_kill(&tasklet);
  kthread_destroy_worker(worker);
  free_irq(irq, NULL);
  irq_free_desc(irq);
}

module_init(start_driver);
module_exit(stop_driver);
MODULE_DESCRIPTION("A workload for profd's tests");
MODULE_LICENSE("GPL");
