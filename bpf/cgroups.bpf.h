// Cgroup paths. They are read here, and not from cgroupfs, because a cgroup can be gone before the daemon looks.
// The scope is matched by path too, since a service gets a new cgroup each time that it restarts.
#pragma once

#include "common.bpf.h"

enum { kMaxCgroupDepth = 32, kMaxCgroupName = 256 };

struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __type(key, u64);
  __type(value, struct KnownCgroup);
} known_cgroups SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(key_size, kAbiScopePathSize);
  __uint(value_size, 1);
} scope_paths SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, 512);
  __type(key, u64);
  __type(value, struct AbiCgroup);
} spilled_cgroups SEC(".maps");

static __always_inline struct cgroup* cgroup_of(struct task_struct* task) { return task->cgroups->dfl_cgrp; }
static __always_inline u64 cgroup_id(struct cgroup* cgroup) { return BPF_CORE_READ(cgroup, kn, id); }

static __always_inline struct cgroup* cgroup_ancestor(struct cgroup* cgroup, u32 level) {
  struct cgroup* ancestor = NULL;
  bpf_probe_read_kernel(&ancestor, sizeof(void*), (char*)&cgroup->ancestors + level * sizeof(void*));
  return ancestor;
}

static __always_inline void clear_path(struct AbiCgroup* record) {
  __builtin_memset(record->path, 0, kAbiScopePathSize);  // the start of the path is a key of scope_paths
}

static long append_cgroup_name(u32 level, struct Scratch** scratch) {
  struct PathWalk* walk = &(*scratch)->path_walk;
  struct cgroup* cgroup = cgroup_ancestor(walk->leaf, level);
  char* path = (*scratch)->cgroup.path;
  bool is_root = (cgroup_id(cgroup) ^ walk->hierarchy) == settings.root_cgroup;
  if (level == 0 || is_root) {
    clear_path(&(*scratch)->cgroup);
    walk->length = 0;
    walk->in_namespace = !settings.root_cgroup || is_root;
  } else {
    u64 length = walk->length;
    if (length >= kAbiCgroupPathSize - kMaxCgroupName - 1) return 1;
    path[length] = '/';
    long size = bpf_probe_read_kernel_str(path + length + 1, kMaxCgroupName, BPF_CORE_READ(cgroup, kn, name));
    if (size <= 0) return 1;
    walk->length = length + size;
  }
  if (walk->in_namespace && bpf_map_lookup_elem(&scope_paths, path)) walk->in_scope = true;
  return 0;
}

static __always_inline bool is_enough(struct KnownCgroup* known, bool send) {
  return !send || (known->sent && known->epoch == control.cgroup_epoch);
}

// Whether the cgroup is under a configured one. With `send`, also makes sure that the daemon has its path.
VERIFIED_ONCE int look_up_cgroup(u64 address, u64 id, u32 scratch_slot, int send) {
  struct Scratch* scratch = scratch_at(scratch_slot);
  if (!scratch) return false;
  if (scratch->last_cgroup_id == id && is_enough(&scratch->last_cgroup, send)) return scratch->last_cgroup.in_scope;
  struct KnownCgroup* known = bpf_map_lookup_elem(&known_cgroups, &id);
  if (known && is_enough(known, send)) {
    scratch->last_cgroup_id = id;
    scratch->last_cgroup = *known;
    return known->in_scope;
  }

  struct AbiCgroup* record = &scratch->cgroup;
  struct cgroup* cgroup = (struct cgroup*)address;
  scratch->path_walk = (struct PathWalk){.leaf = cgroup, .hierarchy = cgroup_id(cgroup) ^ id};
  bpf_loop(min_u64(BPF_CORE_READ(cgroup, level) + 1, kMaxCgroupDepth), append_cgroup_name, &scratch, 0);
  struct KnownCgroup learnt = {.epoch = control.cgroup_epoch, .in_scope = scratch->path_walk.in_scope};
  if (send) {
    record->header = header_of(kAbiCgroup, 0);
    record->id = id;
    // A new container's names must be read while it lasts.
    u64 wake = known && known->sent ? wake_flag() : BPF_RB_FORCE_WAKEUP;
    learnt.sent = bpf_ringbuf_output(&ring, record, sizeof(*record), wake) == 0 || spill(&spilled_cgroups, id, record);
    if (!learnt.sent) count_loss(kAbiNoticeLost);
  }
  bpf_map_update_elem(&known_cgroups, &id, &learnt, BPF_ANY);
  return learnt.in_scope;
}

static __always_inline bool cgroup_in_scope(struct cgroup* cgroup, struct Scratch* scratch) {
  return look_up_cgroup(address_of(cgroup), cgroup_id(cgroup), scratch->slot, false);
}

// As cgroup_in_scope, but a pointer that comes from a task can be followed without calls to a helper.
static __always_inline bool task_in_scope(struct task_struct* task, struct Scratch* scratch) {
  struct cgroup* cgroup = cgroup_of(task);
  return look_up_cgroup(address_of(cgroup), cgroup->kn->id, scratch->slot, false);
}

// The id by which records refer to a task's cgroup.
static __always_inline u64 announce_cgroup_of(struct task_struct* task, struct Scratch* scratch) {
  struct cgroup* cgroup = cgroup_of(task);
  u64 id = cgroup->kn->id;
  look_up_cgroup(address_of(cgroup), id, scratch->slot, true);
  return id;
}

// The same for any cgroup. In v1 each hierarchy numbers its own, and that of v2 is hierarchy 0.
static __always_inline u64 announce_any_cgroup(struct cgroup* cgroup, struct Scratch* scratch) {
  u64 id = cgroup_id(cgroup) ^ (u64)BPF_CORE_READ(cgroup, root, hierarchy_id) << 48;
  look_up_cgroup((u64)cgroup, id, scratch->slot, true);
  return id;
}
