// fibers MODE: 100 calls of handle(), each of which gives up its thread half-way.
//   hop    One fiber, which two threads resume in turn.
//   turns  Four fibers on one thread.
//   busy   One fiber, resumed after 4 ms, in which its thread calls handle_other() and then sleeps.
//   copy   Two fibers on one stack, which is copied in and out.
#include "truth.h"

#include <semaphore.h>
#include <string.h>
#include <ucontext.h>

enum { kCalls = 100, kStack = 1 << 18 };

static struct Fiber {
  ucontext_t context;
  char stack[kStack];
} fibers[4], *running;
static char shared_stack[kStack];
static ucontext_t* scheduler;
static sem_t turn[2];
static char mode;
static int count, started, finished;
static long total;

FRAME void handle(void) {
  const long start = wall_us();
  swapcontext(&running->context, scheduler);
  total += wall_us() - start;
}

FRAME void handle_other(void) { __asm__ volatile("" : : "r"(0)); }

static void serve(void) {
  while (started++ < kCalls) {
    handle();
    if (++finished < kCalls) continue;
    printf("calls %d\ntotal %ld\n", kCalls, total);
    exit(0);
  }
  for (;;) swapcontext(&running->context, scheduler);
}

static void* schedule(void* second) {
  for (int me = second != NULL, next = 0;; next = (next + 1) % count) {
    ucontext_t self;
    sem_wait(&turn[me]);
    scheduler = &self;
    running = &fibers[next];
    if (mode == 'c') memcpy(shared_stack, running->stack, kStack);
    swapcontext(&self, &running->context);
    if (mode == 'c') memcpy(running->stack, shared_stack, kStack);
    for (const long end = wall_us() + 3500; mode == 'b' && wall_us() < end;) handle_other();
    usleep(500);
    sem_post(&turn[mode == 'h' ? !me : me]);
  }
  return NULL;
}

int main(int argc, char** argv) {
  mode = argc > 1 ? argv[1][0] : 'h';
  count = mode == 't' ? 4 : mode == 'c' ? 2 : 1;
  for (struct Fiber* volatile fiber = fibers; fiber < fibers + count; fiber++) {
    getcontext(&fiber->context);
    fiber->context.uc_stack = (stack_t){.ss_sp = mode == 'c' ? shared_stack : fiber->stack, .ss_size = kStack};
    makecontext(&fiber->context, serve, 0);
    if (mode == 'c') memcpy(fiber->stack, shared_stack, kStack);
  }
  sem_init(&turn[0], 0, 1);
  sem_init(&turn[1], 0, 0);
  pthread_t other;
  pthread_create(&other, NULL, schedule, &turn[1]);
  schedule(NULL);
}
