// Follows V8's frame pointers and names each frame's function, which may have moved or gone when the daemon looks.
#pragma once

#include "arch/layouts.bpf.h"
#include "capture.bpf.h"
#include "profd/abi/runtime/v8.h"

struct V8Walk {
  u64 isolate;
  u64 frame;
  u64 pc;
  u64 in_v8;   // the last frame was V8's
  u64 object;  // the start of the one that was last read
  u64 name;
  u64 file;
  u64 file_in_name;  // the string that runtime.name has
  // A string is a tree. Each piece of it is found by a descent from the root.
  u64 texts;  // still to be read: the file and the name, or the name
  u64 root;
  u64 node;
  u64 index;  // of the next character, within the node
  u64 limit;  // on the characters to take from the node
  u64 left;   // characters; 0 before the root has been seen
  u64 taken;  // bytes
};

static __always_inline struct V8Walk* v8_walk(struct Capture* capture) {
  _Static_assert(sizeof(struct V8Walk) <= sizeof(capture->memory.scratch->runtime.walk), "it fits");
  return (struct V8Walk*)capture->memory.scratch->runtime.walk;
}

static __always_inline const struct AbiV8Layout* v8_layout(struct Capture* capture) {
  return (const struct AbiV8Layout*)capture->runtime->layout;
}

// Reads the start of an object into the block, and gives its type. One that the collector is moving has its new address
// in place of its map.
static __noinline u32 read_v8_object(struct Capture* capture, u64 pointer, u64 size) {
  struct Scratch* scratch = capture->memory.scratch;
  struct V8Walk* walk = v8_walk(capture);
  walk->object = pointer - 1;
  if (!read_block(&capture->memory, pointer - 1, size)) return kAbiV8NoObject;
  u64 map = BLOCK_FIELD(scratch, u64, 0);
  if (map % 2 == 0) map = read_user_word(&capture->memory, map);
  if (read_user(&capture->memory, scratch->runtime.block, 2, map - 1 + kAbiV8MapType)) return kAbiV8NoObject;
  return BLOCK_FIELD(scratch, u16, 0);
}

static __always_inline u32 v8_string_length(struct Capture* capture, u64 string) {
  return read_user_word(&capture->memory, string - 1 + kAbiV8StringLength - 4) >> 32;
}

static __always_inline long finish_v8_text(struct V8Walk* walk) {
  walk->root = walk->node = walk->name;
  walk->left = 0;
  return --walk->texts == 0;
}

// Takes one step down a string, or copies one piece of its end.
static long read_v8_text(u32 i, struct Capture* capture) {
  struct Scratch* scratch = capture->memory.scratch;
  struct V8Walk* walk = v8_walk(capture);
  struct AbiText* text = walk->texts == 1 ? &scratch->runtime.name.name : &scratch->runtime.name.file;
  u32 type = AbiV8IsObject(walk->node) ? read_v8_object(capture, walk->node, kAbiV8StringSecond + 8) : kAbiV8Oddball;
  if (type == kAbiV8NoObject) return 1;
  u64 length = type < kAbiV8FirstNonString ? BLOCK_FIELD(scratch, u32, kAbiV8StringLength) : 0;
  u64 first = BLOCK_FIELD(scratch, u64, kAbiV8StringData);
  u64 second = BLOCK_FIELD(scratch, u64, kAbiV8StringSecond);
  u64 wide = (~type & kAbiV8OneByte) / kAbiV8OneByte;
  u32 shape = type & kAbiV8StringShape;
  if (length && shape == kAbiV8Thin) {
    walk->node = first;
    return 0;
  }
  if (!walk->left) {
    clear_text(text);
    if (!length) return finish_v8_text(walk);
    text->size = length << wide;
    text->encoding = kAbiLatin1 + wide;
    walk->left = walk->limit = min_u64(length, kAbiTextSize >> wide);
    walk->index = length - walk->left;
    walk->taken = 0;
  }
  if (walk->index >= length) return 1;
  walk->limit = min_u64(walk->limit, length - walk->index);
  walk->node = first;
  if (shape == kAbiV8Slice) {
    walk->index += second >> 32;
    return 0;
  }
  if (shape == kAbiV8Pair) {
    u64 split = v8_string_length(capture, first);
    if (walk->index < split) return 0;
    walk->node = second;
    walk->index -= split;
    return 0;
  }
  if (text->encoding != kAbiLatin1 + wide || (shape == kAbiV8External && type & kAbiV8Uncached)) return 1;
  u64 from = (shape == kAbiV8External ? second : walk->object + kAbiV8StringData) + (walk->index << wide);
  u64 size = (((walk->limit << wide) - 1) & (kAbiTextSize - 1)) + 1;
  if (read_user(&capture->memory, (char*)text->words + (walk->taken & (kAbiTextSize - 1)), size, from)) return 1;
  walk->taken += size;
  walk->left -= walk->limit;
  if (!walk->left) return finish_v8_text(walk);
  walk->node = walk->root;
  walk->limit = walk->left;
  walk->index = (text->size >> wide) - walk->left;
  return 0;
}

enum { kV8Builtin = kAbiKeyOfAddresses };  // in place of a key

// Of the SharedFunctionInfo that is in the block.
static __noinline u64 v8_function_key(struct Capture* capture) {
  enum { kMostTextSteps = 96 };
  const struct AbiV8Layout* layout = v8_layout(capture);
  struct Scratch* scratch = capture->memory.scratch;
  struct V8Walk* walk = v8_walk(capture);
  walk->name = BLOCK_FIELD(scratch, u64, layout->shared_scope);
  scratch->runtime.name.first_line = BLOCK_FIELD(scratch, u32, layout->shared_literal_id);
  u32 type = read_v8_object(capture, BLOCK_FIELD(scratch, u64, layout->shared_script), kAbiV8DebugInfoScript + 8);
  if (type == kAbiV8Oddball) return kV8Builtin;
  u64 script = type == layout->script_type ? walk->object + 1 : BLOCK_FIELD(scratch, u64, kAbiV8DebugInfoScript);
  if (read_v8_object(capture, script, kAbiV8ScriptId + 8) != layout->script_type) return 0;
  walk->file = BLOCK_FIELD(scratch, u64, kAbiV8ScriptName);
  scratch->runtime.name.first_line =
      AbiV8Identity(BLOCK_FIELD(scratch, u64, kAbiV8ScriptId) >> 32, scratch->runtime.name.first_line);

  if (read_v8_object(capture, walk->name, kAbiV8ScopeLocalCount + 8) != layout->scope_type) return 0;
  u64 slot =
      walk->object + AbiV8ScopeName(layout->scope_locals, BLOCK_FIELD(scratch, u64, kAbiV8ScopeLocalCount) >> 32);
  if (!read_block(&capture->memory, slot, kAbiV8ScopeInferredName + 8)) return 0;
  walk->name = BLOCK_FIELD(scratch, u64, 0);
  if (!AbiV8IsObject(walk->name) || !v8_string_length(capture, walk->name)) {
    walk->name = BLOCK_FIELD(scratch, u64, kAbiV8ScopeInferredName);
  }

  walk->texts = walk->file_in_name && walk->file == walk->file_in_name ? 1 : 2;
  walk->root = walk->node = walk->texts == 1 ? walk->name : walk->file;
  walk->left = 0;
  bpf_loop(kMostTextSteps, read_v8_text, capture, 0);
  walk->file_in_name = walk->texts < 2 ? walk->file : 0;
  return walk->texts ? 0 : announce_function(scratch->slot);
}

static __noinline u32 v8_code_print(struct Capture* capture, u64 pc) {
  u64* words = capture->memory.scratch->runtime.block;
  read_user(&capture->memory, words, 16, pc - 8);
  return AbiV8CodePrint(pc, words[0], words[1]);
}

// Native frames may be among those that this follows. The daemon uses only the ones that it knows to be V8's.
static long add_v8_frame(u32 i, struct Capture* capture) {
  enum { kEntry = 2, kConstructEntry = 4, kBelow = kV8EntryFrameExit };
  const struct AbiV8Layout* layout = v8_layout(capture);
  struct Scratch* scratch = capture->memory.scratch;
  struct V8Walk* walk = v8_walk(capture);
  u64 frame = walk->frame;
  u64 pc = walk->pc;
  if (!read_block(&capture->memory, frame - kBelow, kBelow + 16)) return 1;
  u64 context = BLOCK_FIELD(scratch, u64, kBelow - kAbiV8FrameContext);
  u64 function = BLOCK_FIELD(scratch, u64, kBelow - kAbiV8FrameFunction);
  bool entry = walk->in_v8 && (context == kEntry || context == kConstructEntry);
  walk->frame = entry ? BLOCK_FIELD(scratch, u64, 0) : BLOCK_FIELD(scratch, u64, kBelow);
  walk->pc = without_signature(BLOCK_FIELD(scratch, u64, kBelow + 8));
  walk->in_v8 = AbiV8IsFrameType(context);
  if (walk->frame <= frame) return 1;
  // In a prologue, the slot still has the function of an earlier call.
  if (frame - kAbiV8FrameFunction < scratch->stack.registers[kAbiStackPointer] || !AbiV8IsObject(context)) return 0;
  u32 type = read_v8_object(capture, function, layout->function_shared + 8);
  if (type == kAbiV8NoObject || type < layout->function_type) return 0;
  u64 shared = BLOCK_FIELD(scratch, u64, layout->function_shared);
  if (read_v8_object(capture, shared, layout->shared_literal_id + 4) != layout->shared_type) return 0;
  u64 key = v8_function_key(capture);
  if (!add_script_frame(scratch, key, key == kV8Builtin ? 0 : shared, v8_code_print(capture, pc))) {
    scratch->trailer.flags |= kAbiMoreFrames;
    return 1;
  }
  place_script_frames(scratch, frame);
  return 0;
}

// An isolate is known by its second word, which points back to it.
static __noinline bool try_v8_slot(struct Capture* capture, u64 slot) {
  u64 isolate = read_user_word(&capture->memory, slot);
  if (!read_block(&capture->memory, isolate, 16)) return false;
  u64* words = capture->memory.scratch->runtime.block;
  if (words[0] == isolate || words[1] != isolate) return false;
  capture->memory.scratch->runtime.hint = slot;
  v8_walk(capture)->isolate = isolate;
  return true;
}

static long search_v8_slots(u32 i, struct Capture* capture) {
  u64 thread = capture->memory.scratch->runtime.thread_pointer;
  bool in_tls = v8_layout(capture)->isolate_in_tls;
  return try_v8_slot(capture, in_tls ? static_tls_word(thread, i) : thread + kGlibcKeyValues + i * 16ULL);
}

// Native code may use the frame pointer for data, so the walk starts where the isolate says that JavaScript was left.
static __noinline void find_v8_frame(struct Capture* capture) {
  enum { kLargestStack = 8 << 20 };
  const struct AbiV8Layout* layout = v8_layout(capture);
  struct UserMemory* memory = &capture->memory;
  struct V8Walk* walk = v8_walk(capture);
  u64* registers = memory->scratch->stack.registers;
  walk->frame = registers[kAbiFramePointer];
  walk->pc = registers[kAbiProgramCounter];
  if (!walk->isolate) return;
  u64 frame = read_user_word(memory, walk->isolate + layout->isolate_exit_frame);
  // Deoptimisation leaves it pointing to a function's frame.
  if (frame - registers[kAbiStackPointer] < kLargestStack &&
      AbiV8IsFrameType(read_user_word(memory, frame - kAbiV8FrameContext))) {
    walk->frame = frame;
    return;
  }
  frame = read_user_word(memory, walk->isolate + layout->isolate_caller_frame);
  if (frame - registers[kAbiStackPointer] >= kLargestStack) return;
  walk->frame = frame;
  walk->pc = read_user_word(memory, walk->isolate + layout->isolate_caller_pc);
}

static __always_inline void capture_v8(struct Capture* capture) {
  enum { kWordsOfTls = 96 };
  struct Scratch* scratch = capture->memory.scratch;
  if (!try_v8_slot(capture, scratch->runtime.hint)) {
    bpf_loop(v8_layout(capture)->isolate_in_tls ? kWordsOfTls : kGlibcKeySlots, search_v8_slots, capture, 0);
  }
  find_v8_frame(capture);
  bpf_loop(4 * kAbiMaxScriptFrames, add_v8_frame, capture, 0);
  u64 top = unmoved_return_address(&capture->memory);
  scratch->trailer.facts[kAbiV8TopWord] = top;
  if (scratch->trailer.frame_count) scratch->trailer.facts[kAbiV8TopWordPrint] = v8_code_print(capture, top);
}
