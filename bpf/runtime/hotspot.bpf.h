// The daemon walks Java frames in the stack's copy. By then code may have been freed and replaced, so this searches the
// stack for code addresses, and records the identity of what each pointed to.
#pragma once

#include "arch/layouts.bpf.h"
#include "capture.bpf.h"
#include "profd/abi/runtime/hotspot.h"

enum { kHotspotBlockWords = kRuntimeBlockSize / 8, kHotspotSteps = 6144 };

struct HotspotScan {
  u64 end;  // of the block of the stack that has been read, or 0 while the block holds the registers
  u64 limit;
  u64 word;  // whose blob is being looked for
  u32 segment;
  u8 heap;
  u8 top_known;
  u8 ending;
  u8 next;  // in `hits`
  u8 count;
  u8 hits[kHotspotBlockWords];  // the block's words that point into the code cache
};

static __always_inline struct HotspotScan* hotspot_scan(struct Capture* capture) {
  _Static_assert(sizeof(struct HotspotScan) <= sizeof(capture->memory.scratch->runtime.walk), "it fits");
  return (struct HotspotScan*)capture->memory.scratch->runtime.walk;
}

static __always_inline const struct AbiHotspotLayout* hotspot_layout(struct Capture* capture) {
  return (const struct AbiHotspotLayout*)capture->runtime->layout;
}

// Has no branch, which the verifier would follow both ways for each word.
static __noinline void find_hotspot_hits(struct Capture* capture) {
  struct HotspotScan* scan = hotspot_scan(capture);
  struct AbiRange cache = hotspot_layout(capture)->code_cache;
  const u64* block = capture->memory.scratch->runtime.block;
  u64 count = 0;
#pragma unroll
  for (u32 i = 0; i < kHotspotBlockWords; i++) {
    u64 offset = without_signature(block[i]) - cache.address;
    u64 inside = (offset - cache.size) & ~offset;
    barrier_var(inside);
    barrier_var(count);
    scan->hits[count % kHotspotBlockWords] = i;
    count += inside >> 63;
  }
  scan->next = 0;
  scan->count = count;
}

// So that recursion, and the return addresses that earlier calls have left in frames, do not fill the trailer.
static __always_inline bool has_hotspot_entry(struct Scratch* scratch, u64 code) {
  u64 index = scratch->runtime.entries[AbiHotspotSlot(code)] % kAbiMaxScriptFrames;
  return index < scratch->trailer.frame_count && scratch->trailer.frames[index].code == code;
}

// New code wakes the daemon, to be read before it is freed or its process ends.
static __noinline void add_hotspot_entry(struct Scratch* scratch, u64 key, u64 code, u32 offset, u32 frame_size) {
  struct AbiTrailer* trailer = &scratch->trailer;
  u64 count = trailer->frame_count;
  if (count >= kAbiMaxScriptFrames) {
    trailer->flags |= kAbiMoreFrames;
    return;
  }
  trailer->frames[count] = (struct AbiScriptFrame){key, code, offset, frame_size};
  trailer->frame_count = count + 1;
  scratch->runtime.entries[AbiHotspotSlot(code)] = count;
  key = AbiMix(AbiMix(key, scratch->stack.image.id), code == scratch->stack.registers[kAbiProgramCounter]);
  struct SentNames* sent = unless_sent(key);
  if (sent) note_sent(scratch, sent, key);
}

static __always_inline u64 hotspot_symbol_key(struct Capture* capture, u64 key, u64 symbol) {
  return AbiHotspotSymbolKey(key, symbol,
                             read_user_word(&capture->memory, symbol) & hotspot_layout(capture)->symbol_mask);
}

static __always_inline bool read_hotspot_symbol(struct Capture* capture, struct AbiText* text, u64 symbol) {
  const struct AbiHotspotLayout* layout = hotspot_layout(capture);
  u16 length = read_user_word(&capture->memory, symbol + layout->symbol_length);
  return length && read_text(&capture->memory, text, symbol + layout->symbol_body, length, kAbiUtf8);
}

// A thread that waited for all of a short JVM's life is first seen as it is killed, too late for the daemon to read.
static __noinline void send_hotspot_method(struct Capture* capture, u64 method, u64 name, u64 owner) {
  struct Scratch* scratch = capture->memory.scratch;
  struct AbiFunctionName* function = &scratch->runtime.name;
  function->first_line = 0;
  clear_text(&function->file);
  if (read_hotspot_symbol(capture, &function->name, name) && read_hotspot_symbol(capture, &function->owner, owner))
    add_hotspot_entry(scratch, announce_function(scratch->slot), method, 0, 1);
}

// An interpreted frame returns to generated code, and has its caller's stack pointer just below its frame pointer.
static __noinline void note_interpreted_frame(struct Capture* capture, u64 frame) {
  enum { kLargestFrame = 1 << 20 };
  const struct AbiHotspotLayout* layout = hotspot_layout(capture);
  struct UserMemory* memory = &capture->memory;
  if (read_user_word(memory, frame - kAbiHotspotSenderSlot) + kHotspotSenderReach - frame >= kLargestFrame) return;
  u64 method = read_user_word(memory, frame - kAbiHotspotMethodSlot);
  if (!looks_like_pointer(method) || has_hotspot_entry(memory->scratch, method)) return;
  u64 constant = read_user_word(memory, method + layout->const_method);
  if (!looks_like_pointer(constant)) return;
  u64 pool = read_user_word(memory, constant + layout->constants);
  if (!looks_like_pointer(pool)) return;
  u64 index = (u16)read_user_word(memory, constant + layout->name_index);
  u64 name = read_user_word(memory, pool + layout->pool_size + index * 8);
  u64 owner = read_user_word(memory, read_user_word(memory, pool + layout->pool_holder) + layout->class_name);
  if (!looks_like_pointer(owner)) return;
  if (hotspot_scan(capture)->ending) {
    send_hotspot_method(capture, method, name, owner);
  } else {
    u64 key = hotspot_symbol_key(capture, hotspot_symbol_key(capture, method, name), owner);
    add_hotspot_entry(memory->scratch, key, method, 0, 0);
  }
}

static __always_inline void take_hotspot_hit(struct Capture* capture) {
  const struct AbiHotspotLayout* layout = hotspot_layout(capture);
  struct HotspotScan* scan = hotspot_scan(capture);
  u64 index = scan->hits[scan->next++ % kHotspotBlockWords] % kHotspotBlockWords;
  u64 word = without_signature(capture->memory.scratch->runtime.block[index]);
  if (!contains(layout->interpreter, word) && !has_hotspot_entry(capture->memory.scratch, word)) {
#pragma unroll
    for (u32 i = 0; i < kAbiHotspotHeaps; i++) {
      if (!contains(layout->heaps[i].code, word)) continue;
      scan->word = word;
      scan->heap = i;
      scan->segment = (word - layout->heaps[i].code.address) >> (layout->segment_shift & 31);
      break;
    }
  }
  if (scan->end) note_interpreted_frame(capture, scan->end - kRuntimeBlockSize + index * 8 - 8);
}

static __noinline void follow_segment_map(struct Capture* capture) {
  const struct AbiHotspotLayout* layout = hotspot_layout(capture);
  struct UserMemory* memory = &capture->memory;
  struct HotspotScan* scan = hotspot_scan(capture);
  const struct AbiCodeHeap* heap = &layout->heaps[scan->heap % kAbiHotspotHeaps];
  u8 hop = 0;
  if (read_user(memory, &hop, 1, heap->segment_map + scan->segment) || hop == kAbiHotspotFreeSegment ||
      hop > scan->segment) {
    scan->word = 0;
    return;
  }
  scan->segment -= hop;
  if (hop) return;
  u64 word = scan->word;
  u64 blob = heap->code.address + ((u64)scan->segment << (layout->segment_shift & 31)) + layout->block_header_size;
  scan->word = 0;
  if (word <= blob) return;
  bool compiled = (u16)read_user_word(memory, blob + layout->blob_header_size) == layout->nmethod_size;
  u64 identity = compiled ? (u32)read_user_word(memory, blob + layout->compile_id)
                          : read_user_word(memory, blob + layout->blob_name);
  u64 key = AbiHotspotBlobKey(blob, identity);
  add_hotspot_entry(memory->scratch, key, word, word - blob, read_user_word(memory, blob + layout->blob_frame_size));
}

// One flat loop, in which each turn follows a segment map, takes a word, or reads a block.
static long scan_hotspot_stack(u32 i, struct Capture* capture) {
  struct Scratch* scratch = capture->memory.scratch;
  struct HotspotScan* scan = hotspot_scan(capture);
  if (scan->word) {
    follow_segment_map(capture);
  } else if (scan->next < scan->count) {
    take_hotspot_hit(capture);
  } else {
    u64 address = scan->end ? scan->end : scratch->stack.registers[kAbiStackPointer] & -kRuntimeBlockSize;
    if (address >= scan->limit) return 1;
    scan->end = address + kRuntimeBlockSize;
    if (read_user(&capture->memory, scratch->runtime.block, kRuntimeBlockSize, address) == 0) {
      find_hotspot_hits(capture);
    } else {
      scan->end = (address | (kSmallestPage - 1)) + 1;
      return !scan->top_known;
    }
  }
  return 0;
}

static __always_inline void capture_hotspot(struct Capture* capture) {
  struct Scratch* scratch = capture->memory.scratch;
  struct HotspotScan* scan = hotspot_scan(capture);
  const __u64* registers = scratch->stack.registers;
  if (contains(hotspot_layout(capture)->code_cache, registers[kAbiProgramCounter])) {
    read_user(&capture->memory, scratch->trailer.facts, sizeof(scratch->trailer.facts),
              registers[kAbiProgramCounter] - kAbiHotspotBytesBefore);
  }
  scan->ending = !capture->memory.remote && process_is_ending((struct task_struct*)bpf_get_current_task());
  // A thread's TLS is just above its stack.
  scan->top_known = scratch->runtime.thread_pointer - registers[kAbiStackPointer] < settings.max_stack_size;
  scan->limit =
      scan->top_known ? scratch->runtime.thread_pointer : registers[kAbiStackPointer] + settings.max_stack_size;
  // The last registers, which include the program counter and any that holds a return address.
  enum { kTaken = (int)kAbiRegisters < kHotspotBlockWords ? kAbiRegisters : kHotspotBlockWords };
  __builtin_memset(scratch->runtime.block, 0, kRuntimeBlockSize);
  __builtin_memcpy(scratch->runtime.block, registers + kAbiRegisters - kTaken, kTaken * 8);
  find_hotspot_hits(capture);
  if (bpf_loop(kHotspotSteps, scan_hotspot_stack, capture, 0) == kHotspotSteps)
    scratch->trailer.flags |= kAbiMoreFrames;
}
