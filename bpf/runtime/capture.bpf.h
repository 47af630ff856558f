// What every runtime's capture shares: finding its layout, filling the trailer, and sending names at first sight.
#pragma once

#include "../user_memory.bpf.h"

// By AbiImage::id and AbiImage::executable. Only the daemon writes it.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, kAbiMaxRuntimes);
  __type(key, u64);
  __type(value, struct AbiRuntime);
} runtimes SEC(".maps");

// The keys whose names have been sent, in pairs. One that is pushed out is only sent again.
enum { kSentNamePairs = 8192 };
struct SentNames {
  u64 keys[2];
};
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, WITH_RUNTIMES ? kSentNamePairs : 1);
  __type(key, u32);
  __type(value, struct SentNames);
} sent_names SEC(".maps");

// What a runtime's capture is given. Loops keep their place in memory.scratch->runtime, and not on the stack.
struct Capture {
  struct UserMemory memory;
  const struct AbiRuntime* runtime;
};

// A fork keeps all of this and an exec changes it, so neither needs a hook.
static __always_inline struct AbiImage image_of(struct task_struct* task) {
  struct mm_struct* mm = task->mm;
  u64 sizes = AbiMix(mm->end_code - mm->start_code, (mm->end_data - mm->start_data) << 32);
  u64 executable = AbiMix(sizes, mm->exe_file->f_inode->i_ino);
  u64 id = AbiMix(AbiMix(AbiMix(executable, mm->start_stack), mm->start_code), mm->start_brk);
  return (struct AbiImage){.id = id, .executable = executable, .code_start = mm->start_code};
}

static __always_inline const struct AbiRuntime* find_runtime(struct AbiImage image, u64* bias) {
  const struct AbiRuntime* runtime = bpf_map_lookup_elem(&runtimes, &image.id);
  *bias = 0;
  if (!runtime) {
    runtime = bpf_map_lookup_elem(&runtimes, &image.executable);
    *bias = image.code_start;
  }
  if (runtime) *bias += runtime->bias;
  return runtime;
}

// Reads the start of an object, for block_word and the like.
static __always_inline bool read_block(struct UserMemory* memory, u64 address, u64 size) {
  size &= kRuntimeBlockSize - 1;
  barrier_var(size);
  return looks_like_pointer(address) && read_user(memory, memory->scratch->runtime.block, size, address) == 0;
}

#define BLOCK_FIELD(scratch, type, offset) \
  (*(type*)((char*)(scratch)->runtime.block + ((offset) & (kRuntimeBlockSize - sizeof(type)))))

static __always_inline void clear_text(struct AbiText* text) { __builtin_memset(text, 0, sizeof(*text)); }

// Reads the end of a string of `size` bytes.
static __noinline bool read_text(struct UserMemory* memory, struct AbiText* text, u64 address, u32 size, u32 encoding) {
  clear_text(text);
  text->size = size;
  text->encoding = encoding;
  u64 part = size;
  barrier_var(part);
  if (part > kAbiTextSize) part = kAbiTextSize;
  return read_user(memory, text->words, part, address + size - part) == 0;
}

static __always_inline u64 hash_text(u64 hash, const struct AbiText* text) {
#pragma unroll
  for (u32 i = 0; i < kAbiTextSize / 8; i++) hash = AbiMix(hash, text->words[i]);
  return AbiMix(hash, (u64)text->size << 32 | text->encoding);
}

// Where `key` would be noted, or NULL if it has been.
static __always_inline struct SentNames* unless_sent(u64 key) {
  u32 index = (key >> 32) % kSentNamePairs;
  struct SentNames* sent = bpf_map_lookup_elem(&sent_names, &index);
  return !sent || sent->keys[0] == key || sent->keys[1] == key ? NULL : sent;
}

static __always_inline void note_sent(struct Scratch* scratch, struct SentNames* sent, u64 key) {
  scratch->runtime.sent_a_name = true;
  sent->keys[1] = sent->keys[0];
  sent->keys[0] = key;
}

// The key of the function in runtime.name, whose name is sent unless it has been; 0 if it cannot be. A key is a hash
// of all that is shown, so it cannot go stale. The secret and the cgroup keep a process from forging another's.
VERIFIED_ONCE u64 announce_function(u32 slot) {
  struct Scratch* scratch = scratch_at(slot);
  if (!scratch) return 0;
  struct AbiFunctionName* name = &scratch->runtime.name;
  u64 key = AbiMix(AbiMix(control.name_secret, scratch->stack.thread.cgroup), name->first_line);
  key = hash_text(hash_text(key, &name->name), &name->file);
  if (name->owner.size) key = hash_text(key, &name->owner);
  key = AbiMix(key, scratch->trailer.layout) & ~(u64)kAbiKeyOfAddresses;
  struct SentNames* sent = unless_sent(key);
  if (!sent) return key;
  name->header = header_of(kAbiFunctionName, scratch->stack.header.time);
  name->key = key;
  if (ring_used() > settings.ring_size / 4 * 3 || bpf_ringbuf_output(&ring, name, sizeof(*name), BPF_RB_NO_WAKEUP)) {
    return 0;
  }
  note_sent(scratch, sent, key);
  return key;
}

// False if the trailer is full.
static __always_inline bool add_script_frame(struct Scratch* scratch, u64 key, u64 code, u32 position) {
  struct AbiTrailer* trailer = &scratch->trailer;
  u64 count = trailer->frame_count;
  if (count >= kAbiMaxScriptFrames) return false;
  trailer->frames[count] = (struct AbiScriptFrame){.key = key, .code = code, .position = position};
  trailer->frame_count = count + 1;
  return true;
}

// Says that the last frame, and those before it that have no place yet, run in the native frame that holds `address`.
static __always_inline void place_script_frames(struct Scratch* scratch, u64 address) {
  u64 last = (u64)scratch->trailer.frame_count - 1;
  u64 offset = address - scratch->stack.registers[kAbiStackPointer];
  barrier_var(last);
  if (last >= kAbiMaxScriptFrames || offset >> 31) return;
  struct AbiScriptFrame* frame = &scratch->trailer.frames[last];
  if (!frame->stack_offset) frame->stack_offset = offset ? offset : 1;
}
