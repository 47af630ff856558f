// Changes to the machine that perf's side-band records do not report.
#pragma once

#include "common.bpf.h"

// A kernel without modules may have no such type to build against.
struct module___named {
  char name[56];
} __attribute__((preserve_access_index));

static __always_inline void send_notice_about(enum AbiRecordKind kind, u32 cpu, const char* name) {
  struct AbiNotice notice = {.header = {.kind = kind, .cpu = cpu, .time = bpf_ktime_get_ns()}};
  if (name) bpf_probe_read_kernel_str(notice.name, sizeof(notice.name), name);
  if (bpf_ringbuf_output(&ring, &notice, sizeof(notice), BPF_RB_FORCE_WAKEUP)) count_loss(kAbiNoticeLost);
}

static __always_inline void send_notice(enum AbiRecordKind kind, const char* name) { send_notice_about(kind, 0, name); }

SEC("tp_btf/module_load")
int BPF_PROG(on_module_load, struct module___named* module) {
  send_notice(kAbiModuleLoaded, module->name);
  return 0;
}

SEC("tp_btf/module_free")
int BPF_PROG(on_module_free, struct module___named* module) {
  send_notice(kAbiModuleFreed, module->name);
  return 0;
}

// A perf event stays silent after its CPU has been offline. This fires for each step of the way.
SEC("tp_btf/cpuhp_exit")
int BPF_PROG(on_cpu_change, unsigned int cpu) {
  send_notice_about(kAbiCpuChanged, cpu, NULL);
  return 0;
}
