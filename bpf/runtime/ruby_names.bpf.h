// The name, class and line of a Ruby frame.
#pragma once

#include "capture.bpf.h"
#include "profd/abi/runtime/ruby.h"

// The same from 3.1 to 3.4.
enum {
  kRubyClassOf = 8,
  kRubyTypeMask = 0x1f,
  kRubyClass = 2,
  kRubyModule = 3,
  kRubyString = 5,
  kRubyArray = 7,
  kRubyInternalTypeMask = 0xf01f,
  kRubySpecialVariables = 0x201a,
  kRubyMethodEntry = 0x601a,
  kRubyCode = 0x701a,
  kRubyStorageFlag = 1 << 13,  // a string is on the heap; an array is not
  kRubyThreadVm = 32,
  kRubyLocalEnvironment = 2,
  kRubyCodeBody = 16,
  kRubyBodyInstructions = 8,
  kRubyBodyPath = 64,
  kRubyBodyLabel = 80,
  kRubyBodyFirstLine = 88,
  kRubyEntryDefinition = 16,
  kRubyEntryOwner = 32,
  kRubyDefinitionCode = 8,
  kRubySearchSteps = 4096,  // for all the classes of one stack
};

struct RubyWalk {
  u64 thread;
  u64 frame;
  u64 end;
  u64 aside;  // the method that sleeps is being sought, before the thread's frames
  u64 pc;
  u64 flags;
  u64 body;
  u64 label;
  u64 method;        // the code that the frame's method entry must have, or 0 for a method in C
  u64 file_in_name;  // the path that runtime.name has
  u64 name_id;       // of the variable that holds a class's name
  u64 shapes;
  u64 steps;
  u64 cursor;  // of a search
  u64 limit;
  u64 found;
};

static __always_inline struct RubyWalk* ruby_walk(struct Capture* capture) {
  _Static_assert(sizeof(struct RubyWalk) <= sizeof(capture->memory.scratch->runtime.walk), "it fits");
  return (struct RubyWalk*)capture->memory.scratch->runtime.walk;
}

static __always_inline const struct AbiRubyLayout* ruby_layout(struct Capture* capture) {
  return (const struct AbiRubyLayout*)capture->runtime->layout;
}

// Small values are no objects, and reading at them would fault.
static __always_inline u64 ruby_field(struct Capture* capture, u64 object, s64 offset) {
  return looks_like_pointer(object) ? read_user_word(&capture->memory, object + offset) : 0;
}

static __noinline bool read_ruby_text(struct Capture* capture, struct AbiText* text, u64 string) {
  struct Scratch* scratch = capture->memory.scratch;
  if (!read_block(&capture->memory, string, 32)) return false;
  u64 flags = BLOCK_FIELD(scratch, u64, 0);
  u64 size = BLOCK_FIELD(scratch, u64, 16);
  u64 start = string + 24;
  if (flags & kRubyStorageFlag) {
    start = BLOCK_FIELD(scratch, u64, 24);
  } else if (ruby_layout(capture)->before_3_2) {
    start = string + 16;
    size = flags >> 14 & 31;
  }
  if ((flags & kRubyTypeMask) != kRubyString || size >> 31) return false;
  return read_text(&capture->memory, text, start, size, kAbiUtf8);
}

// A block's environment leads to its method's, which has the method entry two words below it.
static long find_ruby_method_environment(u32 i, struct Capture* capture) {
  struct RubyWalk* walk = ruby_walk(capture);
  struct Scratch* scratch = capture->memory.scratch;
  if (++walk->steps > kRubySearchSteps || !read_block(&capture->memory, walk->cursor - 16, 24)) return 1;
  walk->cursor = BLOCK_FIELD(scratch, u64, 8) & ~3ULL;
  if (!(BLOCK_FIELD(scratch, u64, 16) & kRubyLocalEnvironment)) return 0;
  walk->found = BLOCK_FIELD(scratch, u64, 0);
  return 1;
}

// The class or module that has the method of the environment at walk->cursor, or 0.
static __always_inline u64 ruby_owner(struct Capture* capture) {
  struct RubyWalk* walk = ruby_walk(capture);
  struct UserMemory* memory = &capture->memory;
  struct Scratch* scratch = memory->scratch;
  walk->found = 0;
  bpf_loop(kRubySearchSteps, find_ruby_method_environment, capture, 0);
  if (!read_block(memory, walk->found, kRubyEntryOwner + 8)) return 0;
  if ((BLOCK_FIELD(scratch, u64, 0) & kRubyInternalTypeMask) == kRubySpecialVariables &&
      !read_block(memory, BLOCK_FIELD(scratch, u64, 8), kRubyEntryOwner + 8)) {
    return 0;
  }
  if ((BLOCK_FIELD(scratch, u64, 0) & kRubyInternalTypeMask) != kRubyMethodEntry) return 0;
  // A frame that is being written has the code of one method and the entry of another.
  u64 definition = BLOCK_FIELD(scratch, u64, kRubyEntryDefinition);
  if (walk->method && read_user_word(memory, definition + kRubyDefinitionCode) != walk->method) return 0;
  return BLOCK_FIELD(scratch, u64, kRubyEntryOwner);
}

// Leaves in walk->cursor the first of a class's variables: in 3.1 a hash, a key and a value, and in 3.2 its last shape,
// which is a table of children, a key, the count of variables so far and, at the end, a parent.
// walk->limit is then the end of the table, or the array of values.
enum { kRubyVariableKey = 8, kRubyVariableValue = 16, kRubyTableEntrySize = 24, kRubyShapeSize = 32 };
static __noinline void open_ruby_variables(struct Capture* capture, u64 class) {
  enum { kExtension = 24, kTable = 8, kEntryCount = 40, kEntries = 48, kValues = 32 };
  struct RubyWalk* walk = ruby_walk(capture);
  struct UserMemory* memory = &capture->memory;
  if (ruby_layout(capture)->classes == kAbiRubyInTable) {
    u64 table = ruby_field(capture, read_user_word(memory, class + kExtension), kTable);
    walk->cursor = ruby_field(capture, table, kEntries);
    walk->limit = walk->cursor + ruby_field(capture, table, kEntryCount) * kRubyTableEntrySize;
  } else {
    walk->cursor = walk->shapes + (read_user_word(memory, class) >> 32) * kRubyShapeSize;
    walk->limit = read_user_word(memory, class + kValues);
  }
}

// The ID of __classpath__ differs between builds. It is the only variable of the class RubyVM.
static __always_inline void learn_ruby_name_id(struct Capture* capture) {
  enum { kVmShapes = 376 };
  struct RubyWalk* walk = ruby_walk(capture);
  struct UserMemory* memory = &capture->memory;
  u64 vm = read_user_word(memory, walk->thread + kRubyThreadVm);
  walk->shapes = read_user_word(memory, vm + kVmShapes);
  open_ruby_variables(capture, read_user_word(memory, read_user_word(memory, vm) + kRubyClassOf));
  walk->name_id = read_user_word(memory, walk->cursor + kRubyVariableKey);
}

static long find_ruby_name_variable(u32 i, struct Capture* capture) {
  enum { kShapeParent = 28 };
  struct RubyWalk* walk = ruby_walk(capture);
  struct Scratch* scratch = capture->memory.scratch;
  if (++walk->steps > kRubySearchSteps) return 1;
  if (ruby_layout(capture)->classes == kAbiRubyInTable) {
    if (walk->cursor >= walk->limit || !read_block(&capture->memory, walk->cursor, kRubyTableEntrySize)) return 1;
    walk->cursor += kRubyTableEntrySize;
    if (BLOCK_FIELD(scratch, u64, kRubyVariableKey) != walk->name_id) return 0;
    walk->found = BLOCK_FIELD(scratch, u64, kRubyVariableValue);
    return 1;
  }
  if (!read_block(&capture->memory, walk->cursor, kRubyShapeSize)) return 1;
  u64 count = BLOCK_FIELD(scratch, u32, kRubyVariableValue);
  if (!count) return 1;
  walk->cursor = walk->shapes + (u64)BLOCK_FIELD(scratch, u32, kShapeParent) * kRubyShapeSize;
  if (BLOCK_FIELD(scratch, u64, kRubyVariableKey) != walk->name_id) return 0;
  walk->found = read_user_word(&capture->memory, walk->limit + (count - 1) * 8);
  return 1;
}

// The class or module whose own methods a singleton class holds, or 0. Before 3.3 that is its first variable.
static __noinline u64 ruby_attached_class(struct Capture* capture, u64 singleton) {
  enum { kAttached = 128 };
  struct RubyWalk* walk = ruby_walk(capture);
  struct UserMemory* memory = &capture->memory;
  u64 place = singleton + kAttached;
  if (ruby_layout(capture)->classes != kAbiRubyInFields) {
    open_ruby_variables(capture, singleton);
    place = ruby_layout(capture)->classes == kAbiRubyInTable ? walk->cursor + kRubyVariableValue : walk->limit;
  }
  u64 object = read_user_word(memory, place);
  if (!read_block(memory, object, 16) || BLOCK_FIELD(memory->scratch, u64, kRubyClassOf) != singleton) return 0;
  u64 type = BLOCK_FIELD(memory->scratch, u64, 0) & kRubyTypeMask;
  return type == kRubyClass || type == kRubyModule ? object : 0;
}

// Leaves the owner empty if the frame is in no method, or its class has no name.
static __always_inline void read_ruby_owner(struct Capture* capture) {
  enum { kName = 152 };
  const struct AbiRubyLayout* layout = ruby_layout(capture);
  struct RubyWalk* walk = ruby_walk(capture);
  struct AbiFunctionName* name = &capture->memory.scratch->runtime.name;
  walk->found = ruby_owner(capture);
  if (ruby_field(capture, walk->found, 0) & layout->singleton_flag) {
    name->first_line |= kAbiRubySingleton;
    walk->found = ruby_attached_class(capture, walk->found);
  }
  if (layout->classes == kAbiRubyInFields) {
    walk->found = ruby_field(capture, walk->found, kName);
  } else if (walk->found) {
    open_ruby_variables(capture, walk->found);
    walk->found = 0;
    bpf_loop(kRubySearchSteps, find_ruby_name_variable, capture, 0);
  }
  if (!read_ruby_text(capture, &name->owner, walk->found)) name->owner.size = 0;
}

// Reads the label, path and first line of `code`, and sets walk->body and walk->method.
static __noinline bool read_ruby_code(struct Capture* capture, u64 code) {
  const struct AbiRubyLayout* layout = ruby_layout(capture);
  struct RubyWalk* walk = ruby_walk(capture);
  struct UserMemory* memory = &capture->memory;
  struct Scratch* scratch = memory->scratch;
  struct AbiFunctionName* name = &scratch->runtime.name;
  if (!read_block(memory, code, kRubyCodeBody + 8)) return false;
  if ((BLOCK_FIELD(scratch, u64, 0) & kRubyInternalTypeMask) != kRubyCode) return false;
  walk->body = BLOCK_FIELD(scratch, u64, kRubyCodeBody);
  if (!read_block(memory, walk->body, layout->body_method + 8)) return false;
  u32 line = BLOCK_FIELD(scratch, u32, kRubyBodyFirstLine) >> (layout->before_3_2 & 1);
  name->first_line = line < kAbiRubySingleton ? line : 0;  // eval may be given a negative one
  walk->method = BLOCK_FIELD(scratch, u64, layout->body_method);
  walk->label = BLOCK_FIELD(scratch, u64, kRubyBodyLabel);
  walk->pc -= BLOCK_FIELD(scratch, u64, kRubyBodyInstructions);
  walk->found = BLOCK_FIELD(scratch, u64, kRubyBodyPath);
  if (walk->found != walk->file_in_name) {
    walk->file_in_name = walk->found;
    // It may be an array of the path as given and the real path, which is short enough to lie in the object.
    if ((ruby_field(capture, walk->found, 0) & kRubyTypeMask) == kRubyArray) {
      walk->found = read_user_word(memory, walk->found + 16);
    }
    if (!read_ruby_text(capture, &name->file, walk->found)) walk->file_in_name = 0;
  }
  return walk->file_in_name && read_ruby_text(capture, &name->name, walk->label);
}

// How many entries of the line table begin at or before an instruction, from a rank table: nine counts of 7 bits to a
// word for the first 54 instructions, and then for each 512 a count, seven counts of 9 bits and a bit each.
static __always_inline u64 ruby_line_rank(struct UserMemory* memory, u64 table, u64 instruction) {
  enum { kDirect = 54, kBlockSize = 80 };
  if (instruction < kDirect) return read_user_word(memory, table + instruction / 9 * 8) >> (instruction % 9 * 7) & 127;
  u64 bit = (instruction - kDirect) % 512;
  u64 block = table + kDirect / 9 * 8 + (instruction - kDirect) / 512 * kBlockSize;
  u64 rank = (u32)read_user_word(memory, block);
  if (bit >= 64) rank += read_user_word(memory, block + 8) >> ((bit / 64 - 1) * 9) & 511;
  return rank + __builtin_popcountll(read_user_word(memory, block + 16 + bit / 64 * 8) << (63 - bit % 64));
}

// After read_ruby_code, which has made walk->pc an offset. It points past the instruction that is running.
static __noinline u32 ruby_line(struct Capture* capture) {
  enum { kEntries = 0, kCount = 16, kRanks = 24, kEntrySize = 12 };
  struct RubyWalk* walk = ruby_walk(capture);
  struct UserMemory* memory = &capture->memory;
  struct Scratch* scratch = memory->scratch;
  if (walk->pc >> 32 || !read_block(memory, walk->body + ruby_layout(capture)->body_lines, kRanks + 8)) return 0;
  u64 rank = 1;
  if (BLOCK_FIELD(scratch, u32, kCount) > 1) {
    rank = ruby_line_rank(memory, BLOCK_FIELD(scratch, u64, kRanks), walk->pc ? walk->pc / 8 - 1 : 0);
  }
  if (rank - 1 >= BLOCK_FIELD(scratch, u32, kCount)) return 0;
  return read_user_word(memory, BLOCK_FIELD(scratch, u64, kEntries) + (rank - 1) * kEntrySize);
}
