// Where a build of V8, without pointer compression, keeps what BPF reads.
#pragma once

#include "profd/abi/runtime/capture.h"

// The same in every version that is read. Offsets count from an object's start, which is one below a pointer to it.
enum {
  kAbiV8MapType = 12,
  kAbiV8StringLength = 12,
  kAbiV8StringData = 16,    // the characters, or the string that this one begins with, is a slice of or stands for
  kAbiV8StringSecond = 24,  // the rest of a pair, the start of a slice, or the characters of an external string
  kAbiV8ScriptName = 16,
  kAbiV8ScriptId = 64,
  kAbiV8DebugInfoScript = 24,
  kAbiV8ScopeLocalCount = 24,
  kAbiV8ScopeInferredName = 16,  // from its name
};

// Instance types, and the bits of a string's.
enum {
  kAbiV8StringShape = 7,
  kAbiV8Sequential = 0,
  kAbiV8Pair = 1,
  kAbiV8External = 2,
  kAbiV8Slice = 3,
  kAbiV8Thin = 5,
  kAbiV8OneByte = 8,
  kAbiV8Uncached = 16,
  kAbiV8FirstNonString = 128,
  kAbiV8Oddball = 131,
  kAbiV8NoObject = 0xffff,
};

// Below a frame pointer. A frame that is no function's has twice its type in place of a context.
enum { kAbiV8FrameContext = 8, kAbiV8FrameFunction = 16 };

struct AbiV8Layout {
  __u16 function_type;  // the lowest of several
  __u16 shared_type;    // of a SharedFunctionInfo: what all closures of a function have in common
  __u16 scope_type;
  __u16 script_type;
  __u16 function_shared;
  __u16 shared_scope;
  __u16 shared_script;
  __u16 shared_literal_id;
  __u16 scope_locals;
  __u16 isolate_exit_frame;    // where JavaScript last called the runtime
  __u16 isolate_caller_frame;  // where it called a C function with no such frame...
  __u16 isolate_caller_pc;     // ...and from which instruction
  __u16 isolate_in_tls;        // and not under a pthread key
};

// In a trailer's frame, `code` is the SharedFunctionInfo, or 0 for one of V8's built-in functions, and `position` is
// the AbiV8CodePrint of the frame's program counter. A stub with no frame hides that of the innermost, so these are for
// the return address where a call leaves it.
enum AbiV8Fact { kAbiV8TopWord, kAbiV8TopWordPrint };

static inline __attribute__((always_inline)) __u64 AbiV8IsObject(__u64 word) { return word % 8 == 1; }
static inline __attribute__((always_inline)) __u64 AbiV8IsFrameType(__u64 word) { return word && !(word & ~126ULL); }

// Where a ScopeInfo has its function's name: after the names of the locals, or a table of them, and a word for each.
static inline __attribute__((always_inline)) __u64 AbiV8ScopeName(__u64 locals, __u64 count) {
  enum { kFewestInTable = 75 };
  return locals + 8 * (count + (count < kFewestInTable ? count : 1));
}

// Tells a function from others of its name. It stands in for the first line, which V8 does not keep.
static inline __attribute__((always_inline)) __u32 AbiV8Identity(__u32 script_id, __u32 literal_id) {
  return (__u32)AbiMix(script_id, (__u64)literal_id << 32);
}

// Changes when other code takes the place of that at `pc`, which lies between the two words.
static inline __attribute__((always_inline)) __u32 AbiV8CodePrint(__u64 pc, __u64 before, __u64 after) {
  return (__u32)AbiMix(AbiMix(AbiMix(0, pc), before), after);
}
