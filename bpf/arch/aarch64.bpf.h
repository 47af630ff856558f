#pragma once

enum {
  kSmallestPage = 4096,  // memory is resident or not in multiples of this
  kRedZone = 32,         // the ABI has none, but some compilers keep frame pointers below the stack pointer
  kUserAddressBits = 48,
  kLongestInstruction = 4,
  kBreakpoint = 0,  // never looked for, as the program counter stays on it
  // The flag of the handlers of a CPU's own timer and of other CPUs' calls, IRQF_PERCPU. They are no device's.
  kUntimedHandlers = 0x400,
  kLastCalleeSaved = 28,  // among the registers of a stack record
  // The ucontext that the kernel puts on a signal stack: how far below the top it can be, and where it has the
  // interrupted stack pointer.
  kLeastSignalFrame = 4576,
  kLargestSignalFrame = kLeastSignalFrame + (16 << 10),  // with the widest SVE registers, or 512-bit SME's
  kSignalContextStackPointer = 432,
};

// What thread-local storage is found from. A program sets it without the kernel, which sees it at the next switch.
static __always_inline u64 thread_pointer(struct task_struct* task) { return task->thread.uw.tp_value; }
static __always_inline u64 probed_thread_pointer(struct task_struct* task) {
  return BPF_CORE_READ(task, thread.uw.tp_value);
}

// Counting outwards from the executable's own.
static __always_inline u64 static_tls_word(u64 thread_pointer, u64 index) { return thread_pointer + 16 + 8 * index; }
// The C library's record of a thread ends at the thread pointer, and its size depends on the version.
enum { kLargestPthread = 0x800 };
static __always_inline bool is_pthread_of(u64 pthread, u64 thread_pointer) {
  return thread_pointer - pthread - 1 < kLargestPthread;
}
// From the thread pointer: slots of 16 bytes that include the values of glibc's first 32 pthread keys, and musl's
// pointer to the values of its keys.
enum { kGlibcKeyValues = 280 - kLargestPthread, kGlibcKeySlots = 52, kMuslKeyValues = -88 };

static __always_inline u64 without_signature(u64 return_address) {
  return return_address & ((1ULL << kUserAddressBits) - 1);
}

static __always_inline u64 program_counter_in(struct pt_regs* regs) { return regs->pc; }
static __always_inline u64 stack_pointer_in(struct pt_regs* regs) { return regs->sp; }
static __always_inline bool is_in_system_call(struct pt_regs* regs) { return regs->syscallno >= 0; }
static __always_inline u64 first_system_call_argument(struct pt_regs* regs) { return regs->orig_x0; }
static __always_inline u64 second_system_call_argument(struct pt_regs* regs) { return regs->regs[1]; }

static __always_inline bool is_32_bit(struct pt_regs* regs) {
  enum { kAarch32State = 0x10 };
  return regs->pstate & kAarch32State;
}

static __always_inline bool is_known_interrupt(struct pt_regs* regs) { return false; }

static __always_inline void copy_registers(struct pt_regs* regs, u64 out[kAbiRegisters]) {
  bpf_probe_read_kernel(out, kAbiRegisters * sizeof(u64), regs);
}

static __always_inline u32 kernel_instruction_before(u64 address) {
  u32 instruction = 0;
  bpf_probe_read_kernel(&instruction, sizeof(instruction), (void*)(address - sizeof(instruction)));
  return instruction;
}
static __always_inline bool is_direct_call(u32 instruction) { return instruction >> 26 == 0x25; }

// The kernel function that was called before `return_address`, or 0 if the call was not a direct one.
static __always_inline u64 kernel_callee(u64 return_address) {
  u32 call = kernel_instruction_before(return_address);
  return is_direct_call(call) ? return_address - sizeof(call) + ((s64)((u64)call << 38) >> 36) : 0;
}

// The return address that sampled kernel code has in its link register, or 0.
static __always_inline u64 kernel_link_register(struct bpf_perf_event_data* sample) {
  enum { kIndirectCall = 0xd63f0000, kRegisterField = 0x3e0, kSignatureBits = 64 - 39 };  // at most
  u64 pc = sample->regs.pc;
  u64 link = pc + ((s64)((sample->regs.regs[kAbiReturnColumn] - pc) << kSignatureBits) >> kSignatureBits);
  u32 call = kernel_instruction_before(link);
  return is_direct_call(call) || (call & ~kRegisterField) == kIndirectCall ? link : 0;
}
