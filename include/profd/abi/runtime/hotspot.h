// Where a HotSpot process keeps what BPF reads.
#pragma once

#include "profd/abi/runtime/capture.h"

enum { kAbiHotspotHeaps = 4, kAbiHotspotFreeSegment = 0xff };

// Below an interpreted frame's frame pointer, in bytes.
enum { kAbiHotspotSenderSlot = 8, kAbiHotspotMethodSlot = 24 };

struct AbiCodeHeap {
  struct AbiRange code;
  __u64 segment_map;  // a byte for each segment: how many to go back towards the start of its block
};

// Addresses are the process's own. The 16-bit fields from blob_name on are offsets.
struct AbiHotspotLayout {
  struct AbiRange code_cache;
  struct AbiRange interpreter;
  struct AbiCodeHeap heaps[kAbiHotspotHeaps];
  __u64 symbol_mask;  // leaves the reference count out of a symbol's first word, which has a random hash
  __u16 segment_shift;
  __u16 block_header_size;
  __u16 nmethod_size;
  __u16 pool_size;  // its entries follow
  __u16 blob_name;
  __u16 blob_header_size;
  __u16 blob_frame_size;
  __u16 compile_id;
  __u16 const_method;
  __u16 constants;
  __u16 name_index;
  __u16 pool_holder;
  __u16 class_name;
  __u16 symbol_length;
  __u16 symbol_body;
  __u16 unused;
};

// The trailer is no stack. It says what each word of the stack that may be code pointed to at that instant:
//  - a blob: `code` is the word, `stack_offset` its distance from the blob's start, `position` the frame size in words;
//  - an interpreted frame's method: `code` is the Method, and `stack_offset` is 0. If `position` is 1, the process is
//    ending, and `key` is that of a name which has been sent.
// Its facts are the instructions around the program counter, of which this many bytes come before it.
enum { kAbiHotspotBytesBefore = 16 };

// Where an index of the trailer has the entry with this `code`.
enum { kAbiHotspotSlots = 2 * kAbiMaxScriptFrames };
static inline __attribute__((always_inline)) __u64 AbiHotspotSlot(__u64 code) {
  return code * 0x9e3779b97f4a7c15ULL / (~0ULL / kAbiHotspotSlots + 1);  // a shift, whose bound any verifier sees
}

// `identity` is a compiled method's compile id, which is never reused, or else the address of the blob's name.
static inline __attribute__((always_inline)) __u64 AbiHotspotBlobKey(__u64 blob, __u64 identity) {
  return AbiMix(AbiMix(1, blob), identity);
}

// Is applied to a Method's address for its name, and to the result for its class's.
static inline __attribute__((always_inline)) __u64 AbiHotspotSymbolKey(__u64 key, __u64 symbol, __u64 masked_word) {
  return AbiMix(AbiMix(key, symbol), masked_word);
}
