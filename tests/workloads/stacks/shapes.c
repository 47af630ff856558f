// shapes [--wait] SHAPE [COMMAND...]: spins for a moment in outer > inner > spin, reached in the way that SHAPE names,
// and then becomes COMMAND. With --wait it first says "ready" and waits for a line.
#include "truth.h"

#include <alloca.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>

enum { kSpinUs = 80000, kKiB = 1024 };
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static int must_wait;
static volatile sig_atomic_t handled;

FRAME static void spin(void) { burn(kSpinUs); }
FRAME static void inner(void) {
  spin();
  NO_TAIL_CALL();
}
FRAME static void outer(void) {
  inner();
  NO_TAIL_CALL();
}

static void endless(void) {
  for (;;) outer();
}

FRAME static void wait_for_line(void) {
  if (!must_wait) return;
  char byte;
  if (write(STDOUT_FILENO, "ready\n", 6) < 0 || read(STDIN_FILENO, &byte, 1) < 0) exit(1);
}

FRAME static void handler(int number) {
  outer();
  handled = number;
}
FRAME static void nesting_handler(int number) {
  raise(SIGUSR1);
  handled = number;
}
FRAME static void interrupted(void) {
  while (!handled) continue;
}
FRAME static void take_signal(void (*first)(int), int flags) {
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
  sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = first, .sa_flags = flags}, NULL);
  setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 1000}, NULL);
  interrupted();
  NO_TAIL_CALL();
}
static void on_signal(void) { take_signal(handler, 0); }
static void on_nested_signal(void) { take_signal(nesting_handler, 0); }
static void on_signal_stack(void) {
  static char stack[64 * kKiB];
  sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
  take_signal(handler, SA_ONSTACK);
}

FRAME static void vforker(void) {
  if (vfork() == 0) {  // NOLINT(bugprone-unsafe-functions): the case under test
    outer();
    _exit(0);
  }
  wait(NULL);
  NO_TAIL_CALL();
}
FRAME static void forker(void) {
  if (fork() == 0) {
    outer();
    _exit(0);
  }
  wait(NULL);
  NO_TAIL_CALL();
}

FRAME __attribute__((noreturn)) static void never_returns(void) {
  outer();
  exit(0);
}
// Its return address is past its last byte.
FRAME static void ends_in_call(void) { never_returns(); }

FRAME static void untouched(size_t size) {
  char* unused = alloca(size);
  KEEP(unused);
  outer();
  NO_TAIL_CALL();
}
static void large_frame(void) { untouched(100 * kKiB); }
static void huge_frame(void) { untouched(2000 * kKiB); }

// GCC describes such a frame with DWARF expressions.
FRAME static void realigned(size_t size) {
  _Alignas(64) char fixed[64];
  char* variable = alloca(size);
  KEEP(fixed);
  KEEP(variable);
  outer();
  NO_TAIL_CALL();
}
static void expression(void) { realigned(100); }

FRAME static void recurse(int depth) {
  depth > 1 ? recurse(depth - 1) : outer();
  NO_TAIL_CALL();
}
static void deep(void) { recurse(3000); }

FRAME static void recurse_widely(int depth) {
  char filler[4 * kKiB];
  memset(filler, 1, sizeof filler);
  KEEP(filler);
  depth > 1 ? recurse_widely(depth - 1) : outer();
  NO_TAIL_CALL();
}
static void past_cap(void) { recurse_widely(100); }

// These two spin outside the program instead.
FRAME static void read_clock(void) {
  for (long start = cpu_us(); cpu_us() - start < kSpinUs;) {
    for (int i = 0; i < 10000; i++) wall_us();
  }
}
FRAME static void call_library(void) {
  for (long start = cpu_us(); cpu_us() - start < 2 * kSpinUs;) {
    for (int i = 0; i < 200000; i++) KEEP(sched_getcpu());
  }
}

FRAME static void* unnamed_worker(void* result) {
  outer();
  return result;
}
FRAME static void* renamed_worker(void* result) {
  prctl(PR_SET_NAME, "before");
  outer();
  prctl(PR_SET_NAME, "after");
  recurse(1);
  return result;
}
static void run_thread(void* (*start)(void*)) {
  pthread_t thread;
  pthread_create(&thread, NULL, start, NULL);
  pthread_join(thread, NULL);
}
static void in_thread(void) { run_thread(unnamed_worker); }
static void in_renamed_thread(void) { run_thread(renamed_worker); }

FRAME static void* survivor(void* main_thread) {
  pthread_join(*(pthread_t*)main_thread, NULL);
  wait_for_line();
  outer();
  exit(0);
}
static void without_main_thread(void) {
  static pthread_t main_thread;
  main_thread = pthread_self();
  pthread_t thread;
  pthread_create(&thread, NULL, survivor, &main_thread);
  pthread_exit(NULL);
}

FRAME static void* sleeper(void* result) {
  pause();
  return result;
}
static void crowd(void) {
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 64 * kKiB);
  pthread_t thread;
  for (int i = 0; i < 500; i++) pthread_create(&thread, &small, sleeper, NULL);
  wait_for_line();
}

#ifdef __GLIBC__
FRAME static void fiber_start(void) {
  outer();
  NO_TAIL_CALL();
}
static void in_fiber(void) {
  static char stack[64 * kKiB];
  ucontext_t home, fiber;
  getcontext(&fiber);
  fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  fiber.uc_link = &home;
  makecontext(&fiber, fiber_start, 0);
  swapcontext(&home, &fiber);
}
#endif

static const struct {
  const char* name;
  void (*run)(void);
} kShapes[] = {
    {"plain", outer},
    {"endless", endless},
    {"signal", on_signal},
    {"nested-signal", on_nested_signal},
    {"signal-stack", on_signal_stack},
    {"vfork", vforker},
    {"fork", forker},
    {"noreturn", ends_in_call},
    {"large", large_frame},
    {"huge", huge_frame},
    {"expression", expression},
    {"deep", deep},
    {"past-cap", past_cap},
    {"vdso", read_clock},
    {"plt", call_library},
    {"thread", in_thread},
    {"renamed", in_renamed_thread},
    {"no-main", without_main_thread},
    {"crowd", crowd},
#ifdef __GLIBC__
    {"fiber", in_fiber},
#endif
};

int main(int argc, char** argv) {
  must_wait = argc > 1 && strcmp(argv[1], "--wait") == 0;
  char** words = argv + 1 + must_wait;
  for (size_t i = 0; words[0] && i < sizeof kShapes / sizeof *kShapes; i++) {
    if (strcmp(words[0], kShapes[i].name) != 0) continue;
    if (kShapes[i].run != without_main_thread && kShapes[i].run != crowd) wait_for_line();
    kShapes[i].run();
    return words[1] ? execv(words[1], words + 1) : 0;
  }
  fputs("usage: shapes [--wait] SHAPE [COMMAND...]\n", stderr);
  return 2;
}
