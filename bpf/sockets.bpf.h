// Tells a server that waits for its next request from a client that waits for a reply. Their stacks look the same.
#pragma once

#include "user_memory.bpf.h"

enum { kUnixFamily = 1, kInetFamily = 2, kInet6Family = 10, kSocketFile = 0140000, kFileTypeBits = 0170000 };
enum { kPollToWrite = 0x4 };

struct PolledFile {
  s32 fd;
  s16 events;
};

// Gives kAbiAwaitsClient, kAbiAwaitsServer or 0.
VERIFIED_ONCE u32 role_of_socket(u64 table_address, u64 fd) {
  struct fdtable* table = (void*)table_address;
  struct file* file = NULL;
  if (fd < BPF_CORE_READ(table, max_fds)) bpf_probe_read_kernel(&file, sizeof(void*), BPF_CORE_READ(table, fd) + fd);
  if (!file || (BPF_CORE_READ(file, f_inode, i_mode) & kFileTypeBits) != kSocketFile) return 0;
  struct socket* opened = BPF_CORE_READ(file, private_data);
  struct sock* socket = BPF_CORE_READ(opened, sk);
  u16 family = BPF_CORE_READ(socket, __sk_common.skc_family);
  if (family == kUnixFamily && bpf_core_type_exists(struct unix_sock)) {
    // An accepted one has its listener's address, and a pair has none.
    if (BPF_CORE_READ((struct unix_sock*)socket, addr)) return kAbiAwaitsClient;
    struct unix_sock* peer = (void*)BPF_CORE_READ((struct unix_sock*)socket, peer);
    return BPF_CORE_READ(peer, addr) ? kAbiAwaitsServer : 0;
  }
  if (family != kInetFamily && family != kInet6Family) return 0;
  // An accepted one inherits its listener's backlog. Datagrams from anyone go to a server.
  bool serves = BPF_CORE_READ(socket, sk_max_ack_backlog) || !BPF_CORE_READ(socket, __sk_common.skc_dport);
  return serves ? kAbiAwaitsClient : kAbiAwaitsServer;
}

// For a call whose first argument is a descriptor, or a list of one. The daemon sees from the stack whether it is.
static __always_inline u32 awaited_peer(struct task_struct* task, struct UserMemory* memory) {
  struct pt_regs* regs = user_registers(task);
  if (!is_in_system_call(regs)) return 0;
  u64 fd = first_system_call_argument(regs);
  if (second_system_call_argument(regs) == 1 && fd >= kSmallestPage) {
    struct PolledFile polled = {};
    if (read_user(memory, &polled, sizeof(polled), fd) || polled.events & kPollToWrite) return 0;
    fd = polled.fd;
  }
  return role_of_socket((u64)BPF_CORE_READ(task, files, fdt), fd);
}
