// detours MODE: stacks that pass through something odd. Most modes end by spinning in inner > spin.
#include "truth.h"

#include <link.h>
#include <linux/perf_event.h>
#include <semaphore.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "machine_code.h"

enum { kSpinUs = 60000, kKiB = 1024 };
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")
#define THEN(call) \
  call;            \
  NO_TAIL_CALL()
typedef void (*Callback)(void);

FRAME static void spin(void) { burn(kSpinUs); }
FRAME static void inner(void) { THEN(spin()); }

// Return probes on this process alone, as a tracing agent would put them.

extern const ElfW(Ehdr) __ehdr_start;  // NOLINT(bugprone-reserved-identifier): the linker's
static void probe_return(void* function) {
  struct perf_event_attr probe = {.size = sizeof probe,
                                  .config = 1,  // a return probe
                                  .config1 = (long)"/proc/self/exe",
                                  .config2 = (char*)function - (char*)&__ehdr_start};
  char type[16] = "";
  FILE* file = fopen("/sys/bus/event_source/devices/uprobe/type", "r");
  if (!file || !fgets(type, sizeof type, file)) exit(1);
  fclose(file);
  probe.type = strtol(type, NULL, 10);
  if (syscall(SYS_perf_event_open, &probe, 0, -1, -1, 0) < 0) exit(1);
}

static sem_t work;
FRAME static void* worker(void* result) {
  for (;;) sem_wait(&work);
  return result;
}
FRAME static void nap(void) { THEN(usleep(30000)); }
FRAME static void wake(void) { THEN(sem_post(&work)); }
FRAME static void wait_for_line(void) {
  char byte;
  if (write(STDOUT_FILENO, "ready\n", 6) < 0 || read(STDIN_FILENO, &byte, 1) < 0) exit(1);
}
FRAME static void stage(int depth) {
  if (depth > 1) {
    THEN(stage(depth - 1));
    return;
  }
  inner();
  for (int i = 0; i < 3; i++) nap(), wake();
  THEN(wait_for_line());
}
FRAME static void tail_caller(void) { stage(2); }
FRAME static void probed(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, worker, NULL);
  probe_return(tail_caller);
  probe_return(stage);
  THEN(tail_caller());
}

// The kernel emulates the first one's first instruction, and steps a copy of the second's.
void pushes_first(void), moves_first(void);
__asm__(DESCRIBED("pushes_first", EMULATED_FIRST) DESCRIBED("moves_first", STEPPED_FIRST));
FRAME static void call_often(void) {
  for (long start = cpu_us(); cpu_us() - start < 4L * kSpinUs;) {
    for (int i = 0; i < 100; i++) pushes_first(), moves_first();
  }
}
FRAME static void probed_often(void) {
  probe_return(pushes_first);
  probe_return(moves_first);
  THEN(call_often());
}

// Generated code.

static void (*generated)(Callback);
static void generate(const Code* code, size_t size) {
  generated = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(generated, code, size);
  __builtin___clear_cache((char*)generated, (char*)generated + size);
  mprotect(generated, size, PROT_READ | PROT_EXEC);
}

FRAME static void evaluate(void) { THEN(generated(inner)); }
FRAME static void stub(void) {
  static const Code kCode[] = {FRAMELESS_CALL};
  generate(kCode, sizeof kCode);
  generated(evaluate);
  THEN(wait_for_line());
}

// The argument looks like a return address.
FRAME static void call_generated(void) { THEN(generated((Callback)((char*)inner + 4))); }
static void run_generated(const Code* code, size_t size) {
  generate(code, size);
  for (long start = cpu_us(); cpu_us() - start < kSpinUs;) call_generated();
  THEN(wait_for_line());
}
static void frameless_leaf(void) {
  static const Code kCode[] = {FRAMELESS_LOOP};
  run_generated(kCode, sizeof kCode);
}
static void stale_return(void) {
  static const Code kCode[] = {LOOP_UNDER_ARGUMENT};
  run_generated(kCode, sizeof kCode);
}

// Other stacks.

// Calls `function` with the stack pointer at `top`. The frame pointer leads back, as in Rust's stacker.
void on_stack(Callback function, void* top);
// The same, with the way back in a word on the new stack, as when OCaml calls C.
void on_linked_stack(Callback function, void* top);
__asm__(DESCRIBED("on_stack", ON_STACK) DESCRIBED("on_linked_stack", ON_LINKED_STACK));

static _Alignas(16) char heap_stack[256 * kKiB];
static char* free_end_of_own_stack;

FRAME static void switcher(void) { THEN(on_stack(inner, heap_stack + sizeof heap_stack)); }
FRAME static void linked_switcher(void) { THEN(on_linked_stack(inner, heap_stack + sizeof heap_stack)); }
FRAME static void* switch_in_thread(void* result) {
  THEN(switcher());
  return result;
}
static void thread_switcher(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, switch_in_thread, NULL);
  pthread_join(thread, NULL);
}
FRAME static void managed_code(void) { THEN(on_linked_stack(inner, free_end_of_own_stack)); }
FRAME static void there_and_back(void) {
  free_end_of_own_stack = (char*)__builtin_frame_address(0) - kKiB;
  THEN(on_linked_stack(managed_code, heap_stack + sizeof heap_stack));
}

FRAME static void recurse_widely(int depth) {
  char filler[4 * kKiB];
  memset(filler, 1, sizeof filler);
  KEEP(filler);
  THEN(depth > 1 ? recurse_widely(depth - 1) : inner());
}
FRAME static void wide(void) { THEN(recurse_widely(20)); }

static void run_fiber(Callback start, char* stack, size_t size) {
  ucontext_t home, fiber;
  getcontext(&fiber);
  fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
  fiber.uc_link = &home;
  makecontext(&fiber, start, 0);
  swapcontext(&home, &fiber);
}
static void deep_fiber(void) { run_fiber(wide, heap_stack, sizeof heap_stack); }
static void fiber_on_own_stack(void) {
  char stack[16 * kKiB];
  run_fiber(inner, stack, sizeof stack);
}

// Assembly that moves the stack pointer in a way that cannot be worked out, and says so rightly, wrongly or not at all.

#define ASSEMBLY(name, kind, rules)           \
  void name(Callback function);               \
  __asm__(kind(#name, OBSCURE_FRAME(rules))); \
  FRAME static void call_##name(void) { THEN(name(inner)); }
ASSEMBLY(right_cfi, DESCRIBED, RIGHT_RULES)
ASSEMBLY(wrong_cfi, DESCRIBED, WRONG_RULES)
ASSEMBLY(no_cfi, FUNCTION, "")

// Without tables, nothing shows what the frame of an interpreter's handler is.
FRAME static void interpret(const int* program) {
  static void* const kHandlers[] = {&&work, &&stop};
  goto* kHandlers[*program++];
work:
  inner();
  goto* kHandlers[*program++];
stop:
  NO_TAIL_CALL();
}
FRAME static void interpreter(void) { THEN(interpret((const int[]){0, 1})); }

#define MODE(function) {#function, function}
static const struct {
  const char* name;
  Callback run;
} kModes[] = {MODE(probed),
              MODE(probed_often),
              MODE(stub),
              MODE(frameless_leaf),
              MODE(stale_return),
              MODE(switcher),
              MODE(linked_switcher),
              MODE(thread_switcher),
              MODE(there_and_back),
              MODE(wide),
              MODE(deep_fiber),
              MODE(fiber_on_own_stack),
              MODE(call_right_cfi),
              MODE(call_wrong_cfi),
              MODE(call_no_cfi),
              MODE(interpreter)};

int main(int argc, char** argv) {
  for (size_t i = 0; argc > 1 && i < sizeof kModes / sizeof *kModes; i++) {
    if (strcmp(argv[1], kModes[i].name) != 0) continue;
    kModes[i].run();
    return 0;
  }
  fputs("usage: detours MODE\n", stderr);
  return 2;
}
