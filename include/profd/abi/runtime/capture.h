// What BPF captures of a language's runtime, and what the daemon tells it for that.
#pragma once

#include "profd/abi/records.h"

enum AbiRuntimeKind {
  kAbiNoRuntime,
  kAbiPython,
  kAbiV8,
  kAbiHotspot,
  kAbiPhp,
  kAbiRuby,
};

enum {
  kAbiLayoutWords = 30,
  kAbiMaxScriptFrames = 512,
  kAbiTextSize = 128,
  kAbiMaxRuntimes = 4096,  // entries in the map of AbiRuntime
};

// How to read the processes with one AbiImage::id, or with one AbiImage::executable.
struct AbiRuntime {
  __u16 kind;
  __u16 wake_for_names;           // the daemon has more to read of each new function, while its process lives
  __u32 id;                       // of the layout
  __u64 bias;                     // of the runtime's module; for an executable, less AbiImage::code_start
  __u64 layout[kAbiLayoutWords];  // the runtime's own struct, with addresses as linked
};

enum { kAbiKeyOfAddresses = 1 };  // in a key: no name was sent, and the key holds within one process only

struct AbiScriptFrame {
  __u64 key;   // the function's fingerprint, or 0 if there is none
  __u64 code;  // where the daemon can read more
  // If not 0, this frame and the inner ones that have 0 run in the native frame that holds the address this far above
  // the stack pointer.
  __u32 stack_offset;
  __u32 position;  // within the function, from 1; 0 if unknown
};

enum { kAbiMoreFrames = 1 };  // the outer frames are missing: the holder's, if there is one

// Another thread of the process, which has the runtime's global lock while this one waits for it.
struct AbiHolder {
  __s32 tid;          // 0 if there is none
  __u32 first_frame;  // its frames follow the thread's own
  char name[kAbiCommSize];
};

// Ends a stack record. Only `frame_count` frames are sent, innermost first.
struct AbiTrailer {
  __u32 layout;  // AbiRuntime::id
  __u16 frame_count;
  __u16 flags;
  __u64 facts[3];  // the runtime's own
  struct AbiHolder holder;
  struct AbiScriptFrame frames[kAbiMaxScriptFrames];
};

enum AbiEncoding { kAbiUtf8, kAbiLatin1, kAbiUtf16, kAbiUtf32 };

// The end of a string, padded with zeros.
struct AbiText {
  __u32 size;  // of the whole, in bytes
  __u32 encoding;
  __u64 words[kAbiTextSize / 8];
};

// Comes before the first stack that has this key, so that a process need not live to be read.
struct AbiFunctionName {
  struct AbiHeader header;
  __u64 key;
  __u64 first_line;
  struct AbiText name;
  struct AbiText owner;  // a class, where the name leaves that out
  struct AbiText file;
};

static inline __attribute__((always_inline)) __u64 AbiMix(__u64 hash, __u64 word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
  return hash ^ hash >> 29;
}
