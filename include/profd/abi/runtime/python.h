// Where a build of CPython keeps what BPF reads.
#pragma once

#include "profd/abi/runtime/capture.h"

// How a run of frames is tied to the call of the evaluator that runs it.
enum AbiPythonEntries {
  kAbiPythonNoAnchors,     // 3.9: each frame has a call, and nothing says which
  kAbiPythonEachFrame,     // 3.10: each frame has a record on the C stack
  kAbiPythonEntryFlag,     // 3.11: a run has one, and its outermost frame is flagged
  kAbiPythonEntryOnStack,  // from 3.12: a run ends in a frame that lies on the C stack
};

enum { kAbiPythonNoField = 0xffff, kAbiPythonFirstEntryOwner = 3 };

// Offsets in bytes, but for the last four.
struct AbiPythonLayout {
  __u16 thread_id;
  __u16 thread_interpreter;
  __u16 thread_cframe;  // or kAbiPythonNoField
  __u16 thread_frame;   // or kAbiPythonNoField, if the cframe has it
  __u16 cframe_frame;
  __u16 cframe_previous;
  __u16 frame_previous;
  __u16 frame_code;
  __u16 frame_instruction;  // a pointer from 3.11, and an int before
  __u16 frame_entry;        // the flag, or the owner
  __u16 code_name;
  __u16 code_file;
  __u16 code_first_line;
  __u16 code_instructions;  // 0 where frames hold an int
  __u16 text_length;
  __u16 text_state;
  __u16 text_ascii;  // where the characters start
  __u16 text_compact;
  __u16 interpreter_gil;  // a pointer...
  __u16 gil_distance;     // ...and how far beyond that the GIL is
  __u16 gil_holder;
  __u16 interpreter_collecting;
  __u16 frame_size;       // enough for the fields above
  __u16 text_kind_shift;  // in the state; the bits for compact and ASCII follow the kind's three
  __u16 entries;
  __u16 state_in_tls;  // and not under a pthread key
};

enum AbiPythonFact {
  kAbiPythonInGil,      // the thread is in a system call on one of the GIL's futexes
  kAbiPythonCollector,  // the address of the collector's flag, while some thread is collecting
};

// For a function whose strings are not in memory.
static inline __attribute__((always_inline)) __u64 AbiPythonAddressKey(__u64 code, __u64 name, __u64 file, __u32 line) {
  return AbiMix(AbiMix(AbiMix(AbiMix(0, code), name), file), line) | kAbiKeyOfAddresses;
}
