// Walks a thread's CPython frames, which are on the heap and will have changed by the time that the daemon looks.
#pragma once

#include "holder.bpf.h"
#include "profd/abi/runtime/python.h"

struct PythonWalk {
  u64 thread_pointer;
  u64 slot;  // that points to the thread state
  u64 state;
  u64 musl_values;
  u64 frame;
  u64 cframe;
  u64 code;
  u64 name;
  u64 file;
  u64 file_in_name;  // the string that runtime.name has
  u64 instruction;
  u64 entry;
};

static __always_inline struct PythonWalk* python_walk(struct Capture* capture) {
  _Static_assert(sizeof(struct PythonWalk) <= sizeof(capture->memory.scratch->runtime.walk), "it fits");
  return (struct PythonWalk*)capture->memory.scratch->runtime.walk;
}

static __always_inline const struct AbiPythonLayout* python_layout(struct Capture* capture) {
  return (const struct AbiPythonLayout*)capture->runtime->layout;
}

// A thread state is known by its thread_id, which is pthread_self().
static __noinline bool try_python_slot(struct Capture* capture, u64 slot) {
  struct PythonWalk* walk = python_walk(capture);
  u64 state = read_user_word(&capture->memory, slot);
  if (!looks_like_pointer(state)) return false;
  if (!is_pthread_of(read_user_word(&capture->memory, state + python_layout(capture)->thread_id), walk->thread_pointer))
    return false;
  walk->slot = slot;
  walk->state = state;
  return true;
}

enum { kMuslKeys = 16, kTlsWords = 96 };

// Tries the values of the first pthread keys, or the start of static TLS. Neither needs the module's address, so what
// is known of an executable serves its next process from the first sample.
static long search_python_slots(u32 i, struct Capture* capture) {
  struct PythonWalk* walk = python_walk(capture);
  u64 slot = walk->thread_pointer + kGlibcKeyValues + i * 16ULL;
  if (i >= kGlibcKeySlots) slot = walk->musl_values + (i - kGlibcKeySlots) * 8ULL;
  if (python_layout(capture)->state_in_tls) slot = static_tls_word(walk->thread_pointer, i);
  return try_python_slot(capture, slot);
}

static __noinline bool read_python_text(struct Capture* capture, struct AbiText* text, u64 object) {
  const struct AbiPythonLayout* layout = python_layout(capture);
  struct Scratch* scratch = capture->memory.scratch;
  if (!read_block(&capture->memory, object, layout->text_ascii)) return false;
  u32 state = BLOCK_FIELD(scratch, u32, layout->text_state) >> (layout->text_kind_shift & 31);
  u64 width = state & 7;
  u64 size = BLOCK_FIELD(scratch, u64, layout->text_length) * width;
  if (!(state & 8) || size >> 31) return false;  // not compact
  u64 start = state & 16 ? layout->text_ascii : layout->text_compact;
  return read_text(&capture->memory, text, object + start, size, kAbiLatin1 + width / 2);
}

// Leaves walk->name equal to walk->file for a shim that the interpreter made, and that is no part of the program.
static __noinline u64 python_function_key(struct Capture* capture) {
  const struct AbiPythonLayout* layout = python_layout(capture);
  struct Scratch* scratch = capture->memory.scratch;
  struct PythonWalk* walk = python_walk(capture);
  struct AbiFunctionName* name = &scratch->runtime.name;
  walk->name = 0;
  walk->file = 1;
  if (!read_block(&capture->memory, walk->code, layout->code_name + 8)) return 0;
  walk->name = BLOCK_FIELD(scratch, u64, layout->code_name);
  walk->file = BLOCK_FIELD(scratch, u64, layout->code_file);
  name->first_line = BLOCK_FIELD(scratch, u32, layout->code_first_line);
  if (walk->file != walk->file_in_name) {
    walk->file_in_name = read_python_text(capture, &name->file, walk->file) ? walk->file : 0;
  }
  if (walk->file_in_name && read_python_text(capture, &name->name, walk->name)) return announce_function(scratch->slot);
  return AbiPythonAddressKey(walk->code, walk->name, walk->file, name->first_line);
}

static __noinline void find_python_frame(struct Capture* capture, u64 state) {
  const struct AbiPythonLayout* layout = python_layout(capture);
  struct PythonWalk* walk = python_walk(capture);
  if (layout->thread_cframe != kAbiPythonNoField)
    walk->cframe = read_user_word(&capture->memory, state + layout->thread_cframe);
  bool in_cframe = layout->thread_frame == kAbiPythonNoField;
  walk->frame =
      read_user_word(&capture->memory, in_cframe ? walk->cframe + layout->cframe_frame : state + layout->thread_frame);
}

static long add_python_frame(u32 i, struct Capture* capture) {
  const struct AbiPythonLayout* layout = python_layout(capture);
  struct Scratch* scratch = capture->memory.scratch;
  struct PythonWalk* walk = python_walk(capture);
  u64 frame = walk->frame;
  u64 holder = scratch->runtime.holder.wanted;
  if (!frame && holder) {
    begin_holder(scratch, read_user_word(&capture->memory, holder + layout->thread_id));
    find_python_frame(capture, holder);
    return 0;
  }
  if (!read_block(&capture->memory, frame, layout->frame_size)) return 1;
  check_holder_frame(&capture->memory, frame + layout->frame_code, BLOCK_FIELD(scratch, u64, layout->frame_code));
  walk->frame = BLOCK_FIELD(scratch, u64, layout->frame_previous);
  walk->code = BLOCK_FIELD(scratch, u64, layout->frame_code) & ~7ULL;  // 3.14 tags it
  walk->entry = BLOCK_FIELD(scratch, u8, layout->frame_entry);
  walk->instruction = BLOCK_FIELD(scratch, u64, layout->frame_instruction);
  if (layout->entries == kAbiPythonEntryOnStack && walk->entry >= kAbiPythonFirstEntryOwner) {
    place_script_frames(scratch, frame);
    return 0;
  }
  u64 key = python_function_key(capture);
  if (walk->name == walk->file && layout->entries == kAbiPythonEntryOnStack) return 0;
  s64 offset = layout->code_instructions ? walk->instruction - walk->code - layout->code_instructions
                                         : (s64)(s32)walk->instruction;
  if (!add_script_frame(scratch, key, walk->code, (u64)offset >> 24 ? 0 : offset + 1)) {
    walk->frame = 1;
    return 1;
  }
  if (layout->entries == kAbiPythonEachFrame || (layout->entries == kAbiPythonEntryFlag && walk->entry)) {
    place_script_frames(scratch, walk->cframe);
    walk->cframe = read_user_word(&capture->memory, walk->cframe + layout->cframe_previous);
  }
  return 0;
}

static __always_inline void note_python_facts(struct Capture* capture) {
  enum { kGilSize = 208 };  // with its mutexes and condition variables
  const struct AbiPythonLayout* layout = python_layout(capture);
  struct UserMemory* memory = &capture->memory;
  struct AbiStack* record = &memory->scratch->stack;
  u64* facts = memory->scratch->trailer.facts;
  u64 interpreter = read_user_word(memory, python_walk(capture)->state + layout->thread_interpreter);
  u64 flag = interpreter + layout->interpreter_collecting;
  facts[kAbiPythonCollector] = (u32)read_user_word(memory, flag) ? flag : 0;
  if (!(record->flags & kAbiInSyscall)) return;
  u64 gil = read_user_word(memory, interpreter + layout->interpreter_gil) + layout->gil_distance;
  if (!looks_like_pointer(gil) || record->registers[kAbiFirstArgument] - gil >= kGilSize) return;
  facts[kAbiPythonInGil] = true;
  u64 holder = read_user_word(memory, gil + layout->gil_holder);
  if (holder != python_walk(capture)->state) want_holder(memory->scratch, holder);
}

static __always_inline void capture_python(struct Capture* capture) {
  const struct AbiPythonLayout* layout = python_layout(capture);
  struct UserMemory* memory = &capture->memory;
  struct RuntimeScratch* runtime = &memory->scratch->runtime;
  struct PythonWalk* walk = python_walk(capture);
  walk->thread_pointer = runtime->thread_pointer;
  if (!walk->thread_pointer) return;
  if (!runtime->hint || !try_python_slot(capture, runtime->hint)) {
    walk->musl_values = read_user_word(memory, walk->thread_pointer + kMuslKeyValues);
    bpf_loop(layout->state_in_tls ? kTlsWords : kGlibcKeySlots + kMuslKeys, search_python_slots, capture, 0);
  }
  if (!walk->state) return;
  runtime->hint = walk->slot;
  note_python_facts(capture);
  find_python_frame(capture, walk->state);
  bpf_loop(2 * kAbiMaxScriptFrames, add_python_frame, capture, 0);
  if (walk->frame) memory->scratch->trailer.flags |= kAbiMoreFrames;
}
