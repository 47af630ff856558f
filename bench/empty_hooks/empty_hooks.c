// The floor of any BPF profiler's cost: a program that does nothing, on each switch and wake-up, and on a 49 Hz timer
// on each CPU, with the records of new mappings that symbols need. It stays attached until it is killed.
#include <bpf/bpf.h>
#include <err.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static int load_empty(enum bpf_prog_type type) {
  const struct bpf_insn return_zero[] = {{.code = BPF_ALU64 | BPF_MOV}, {.code = BPF_JMP | BPF_EXIT}};
  int program = bpf_prog_load(type, "empty", "GPL", return_zero, 2, NULL);
  if (program < 0) err(1, "loading a BPF program");
  return program;
}

int main(void) {
  if (bpf_raw_tracepoint_open("sched_switch", load_empty(BPF_PROG_TYPE_RAW_TRACEPOINT)) < 0) err(1, "sched_switch");
  if (bpf_raw_tracepoint_open("sched_waking", load_empty(BPF_PROG_TYPE_RAW_TRACEPOINT)) < 0) err(1, "sched_waking");
  int on_timer = load_empty(BPF_PROG_TYPE_PERF_EVENT);
  struct perf_event_attr timer = {.type = PERF_TYPE_SOFTWARE, .size = sizeof(timer), .sample_period = 1000000000 / 49};
  timer.mmap = timer.mmap2 = 1;
  for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); cpu++) {
    int event = (int)syscall(SYS_perf_event_open, &timer, -1, cpu, -1, 0);
    if (event < 0 || ioctl(event, PERF_EVENT_IOC_SET_BPF, on_timer) != 0) err(1, "the timer of CPU %d", cpu);
    // A buffer that is mapped read-only needs no reader.
    if (mmap(NULL, 33 * (size_t)getpagesize(), PROT_READ, MAP_SHARED, event, 0) == MAP_FAILED) err(1, "its buffer");
  }
  puts("ready");
  if (fflush(stdout) == 0) pause();
}
