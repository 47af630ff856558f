// waits [SECONDS]: four named threads, each with a different reason to be off the CPU.
//   napper   sleeps on a timer
//   reader   waits on a socket until `feed_socket` writes to it
//   chatty   makes thousands of tiny waits and, rarely, a long one
//   stuck    waits for a lock that is never released
#include "truth.h"

#include <sys/prctl.h>
#include <sys/socket.h>

static long deadline, timer_us, socket_us, tiny_us, rare_us;
static int sockets[2];
static pthread_mutex_t never_released = PTHREAD_MUTEX_INITIALIZER;

// Adds the time that `call` spends off the CPU to `total`.
#define OFF_CPU(total, call)                  \
  do {                                        \
    long before = wall_us() - cpu_us();       \
    call;                                     \
    (total) += wall_us() - cpu_us() - before; \
  } while (0)

FRAME static void wait_on_timer(void) { OFF_CPU(timer_us, usleep(20000)); }
FRAME static void wait_tiny(void) { OFF_CPU(tiny_us, usleep(50)); }
FRAME static void wait_rare(void) { OFF_CPU(rare_us, usleep(200000)); }
FRAME static int wait_on_socket(void) {
  char byte;
  ssize_t got;
  OFF_CPU(socket_us, got = read(sockets[0], &byte, 1));
  return got > 0;
}
FRAME static void wait_forever(void) {
  pthread_mutex_lock(&never_released);
  NO_TAIL_CALL();
}
FRAME static void feed_socket(void) {
  if (write(sockets[1], "x", 1) != 1) abort();
}

static void* napper(void* unused) {
  while (wall_us() < deadline) wait_on_timer();
  return unused;
}
static void* reader(void* unused) {
  while (wait_on_socket()) {
  }
  return unused;
}
static void* chatty(void* unused) {
  prctl(PR_SET_TIMERSLACK, 1);
  while (wall_us() < deadline) {
    for (int i = 0; i < 4000; i++) wait_tiny();
    wait_rare();
  }
  return unused;
}
static void* stuck(void* unused) {
  wait_forever();
  return unused;
}

static pthread_t start(const char* name, void* (*body)(void*)) {
  pthread_t thread;
  pthread_create(&thread, NULL, body, NULL);
  pthread_setname_np(thread, name);
  return thread;
}

int main(int argc, char** argv) {
  long began = wall_us();
  deadline = began + seconds_arg_us(argc, argv, 3);
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets)) abort();
  pthread_mutex_lock(&never_released);
  start("stuck", stuck);
  pthread_t threads[] = {start("napper", napper), start("reader", reader), start("chatty", chatty)};
  while (wall_us() < deadline) {
    usleep(50000);
    feed_socket();
  }
  close(sockets[1]);
  for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
  printf("wait_on_timer %ld\nwait_on_socket %ld\nwait_tiny %ld\nwait_rare %ld\nwait_forever %ld\n", timer_us, socket_us,
         tiny_us, rare_us, wall_us() - began);
}
