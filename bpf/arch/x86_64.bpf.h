#pragma once

enum {
  kSmallestPage = 4096,  // memory is resident or not in multiples of this
  kRedZone = 128,        // below the stack pointer, and still in use
  kUserAddressBits = 47,
  kLongestInstruction = 15,
  kBreakpoint = 0xcc,
  kUntimedHandlers = 0,   // a CPU's own timer and other CPUs' calls do not pass the tracepoints of handlers
  kLastCalleeSaved = 15,  // among the registers of a stack record
  // The ucontext that the kernel puts on a signal stack: how far below the top it can be, and where it has the
  // interrupted stack pointer.
  kLeastSignalFrame = 896,
  kLargestSignalFrame = kLeastSignalFrame + (12 << 10),  // with the largest XSAVE area
  kSignalContextStackPointer = 160,
};

// What thread-local storage is found from.
static __always_inline u64 thread_pointer(struct task_struct* task) { return task->thread.fsbase; }
static __always_inline u64 probed_thread_pointer(struct task_struct* task) {
  return BPF_CORE_READ(task, thread.fsbase);
}

// Counting outwards from the executable's own.
static __always_inline u64 static_tls_word(u64 thread_pointer, u64 index) { return thread_pointer - 8 * (index + 1); }
static __always_inline bool is_pthread_of(u64 pthread, u64 thread_pointer) { return pthread == thread_pointer; }
// From the thread pointer: slots of 16 bytes with the values of glibc's first pthread keys, and musl's pointer to the
// values of its keys.
enum { kGlibcKeyValues = 792, kGlibcKeySlots = 32, kMuslKeyValues = 128 };

static __always_inline u64 without_signature(u64 return_address) { return return_address; }

static __always_inline u64 program_counter_in(struct pt_regs* regs) { return regs->ip; }
static __always_inline u64 stack_pointer_in(struct pt_regs* regs) { return regs->sp; }
static __always_inline bool is_in_system_call(struct pt_regs* regs) { return (s64)regs->orig_ax >= 0; }
static __always_inline u64 first_system_call_argument(struct pt_regs* regs) { return regs->di; }
static __always_inline u64 second_system_call_argument(struct pt_regs* regs) { return regs->si; }

static __always_inline bool is_32_bit(struct pt_regs* regs) {
  enum { kUserCodeSegment32 = 0x23 };
  return (u16)regs->cs == kUserCodeSegment32;
}

// Only FRED says so, in bits beside the stack's selector that are otherwise 0.
static __always_inline bool is_known_interrupt(struct pt_regs* regs) {
  enum { kLongModeBit = 57, kTypeShift = 48, kTypeMask = 0xf, kExternalInterrupt = 0 };
  u64 event = regs->ss;
  return event >> kLongModeBit & 1 && (event >> kTypeShift & kTypeMask) == kExternalInterrupt;
}

static __always_inline void copy_registers(struct pt_regs* regs, u64 out[kAbiRegisters]) {
  *out++ = regs->ax, *out++ = regs->dx, *out++ = regs->cx, *out++ = regs->bx;
  *out++ = regs->si, *out++ = regs->di, *out++ = regs->bp, *out++ = regs->sp;
  *out++ = regs->r8, *out++ = regs->r9, *out++ = regs->r10, *out++ = regs->r11;
  *out++ = regs->r12, *out++ = regs->r13, *out++ = regs->r14, *out++ = regs->r15;
  *out = regs->ip;
}

// The kernel function that was called before `return_address`, or 0 if the call was not a direct one.
static __always_inline u64 kernel_callee(u64 return_address) {
  enum { kDirectCall = 0xe8 };
  struct __attribute__((packed)) {
    u8 opcode;
    s32 distance;
  } call = {};
  bpf_probe_read_kernel(&call, sizeof(call), (void*)(return_address - sizeof(call)));
  return call.opcode == kDirectCall ? return_address + call.distance : 0;
}

static __always_inline u64 kernel_link_register(struct bpf_perf_event_data* sample) { return 0; }
