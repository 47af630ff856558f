// Where a version of Ruby keeps what BPF reads.
#pragma once

#include "profd/abi/runtime/runs.h"

// Where a class has its name, and a singleton class its object.
enum AbiRubyClasses {
  kAbiRubyInTable,   // 3.1: in a hash table of instance variables
  kAbiRubyInShape,   // 3.2: in an array of them, which a shape describes
  kAbiRubyInFields,  // from 3.3
};

// Offsets are in bytes.
struct AbiRubyLayout {
  __u16 thread_context;
  __u16 thread_native;  // 0 if the thread has the id itself
  __u16 native_id;
  __u16 native_size;  // where it has the condition on which the thread is handed the GVL; else 0
  __u16 thread_blocking_region;
  __u16 thread_wanted_mutex;
  __u16 ractor_gvl;
  __u16 gvl_size;
  __u16 gvl_holder;
  __u16 gvl_queue;
  __u16 frame_size;
  __u16 body_lines;
  __u16 body_method;
  __u16 singleton_flag;
  __u16 classes;
  __u16 before_3_2;  // a short string has its length in its flags, and a first line is a Fixnum
  __u16 vm_heap;     // 0 if it is not known
  __u16 heap_flags;
  __u16 lines;
};

enum AbiRubyFact {
  kAbiRubyState,
  kAbiRubyStateKey,  // of the method that sleeps
};

enum AbiRubyState { kAbiRubyPlain, kAbiRubyCollecting, kAbiRubyInGvl, kAbiRubyInMutex, kAbiRubyAsleep };

enum { kAbiRubySingleton = 1 << 30 };  // in a name's first line: the method is its owner's own
