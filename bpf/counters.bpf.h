// Per-CPU perf counters, credited to whichever thread has had the CPU since they were last read.
#pragma once

#include "thread.bpf.h"

struct ThreadCounters {
  struct AbiCounter counters[kAbiMaxCounters];
};

struct {
  __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);  // at cpu * counter_count + counter
  __uint(key_size, sizeof(u32));
  __uint(value_size, sizeof(u32));
} counter_events SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __type(key, int);
  __type(value, struct ThreadCounters);
} thread_counters SEC(".maps");

static __always_inline struct ThreadCounters* counters_of(struct task_struct* task, u64 flags) {
  return settings.counter_count ? bpf_task_storage_get(&thread_counters, task, NULL, flags) : NULL;
}

static __always_inline bool read_counter(u32 slot, struct bpf_perf_event_value* value) {
  if (!settings.counters_pinned) return bpf_perf_event_read_value(&counter_events, slot, value, sizeof(*value)) == 0;
  value->counter = bpf_perf_event_read(&counter_events, slot);
  value->enabled = value->running = bpf_ktime_get_ns();
  return (s64)value->counter >= 0;
}

static __noinline void credit_counters(struct task_struct* current) {
  struct AbiCpu* cpu = this_cpu();
  if (!cpu) return;
  struct ThreadCounters* own = counters_of(current, 0);
  struct AbiCounter* credited = own ? own->counters : cpu->counters;  // with no owner, the sum is overwritten below
  barrier_var(credited);
  u32 first = bpf_get_smp_processor_id() * settings.counter_count;
  for (u32 i = 0; i < kAbiMaxCounters && i < settings.counter_count; i++) {
    struct bpf_perf_event_value value;
    if (!read_counter(first + i, &value)) continue;
    struct AbiCounter* last = &cpu->counters[i];
    // The first reading is only a base, as is one from an event that was reopened.
    if (last->enabled && value.enabled >= last->enabled && value.counter >= last->count) {
      credited[i].count += value.counter - last->count;
      credited[i].enabled += value.enabled - last->enabled;
      credited[i].running += value.running - last->running;
    }
    *last = (struct AbiCounter){value.counter, value.enabled, value.running};
  }
}

// Or a thread that never switches would get nothing.
SEC("tp_btf/hrtimer_expire_exit")
int on_timer_for_counters(void* context) {
  credit_counters(bpf_get_current_task_btf());
  return 0;
}
