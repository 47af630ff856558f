// loops SECONDS KIND [FILE]: one kernel operation over and over, on one CPU. It prints the mean time of a turn.
//   threads  creates a thread and joins it
//   execs    forks, runs /bin/true and waits for it
//   tcp      passes a byte to another process over loopback TCP, and gets it back
//   disk     reads a block of FILE, past the page cache
#include "truth.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/wait.h>

enum { kBlockSize = 4096 };

static int descriptor;

static void* do_nothing(void* argument) { return argument; }

static void create_thread(void) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, do_nothing, NULL) || pthread_join(thread, NULL)) abort();
}

static void run_program(void) {
  if (fork() == 0) {
    execl("/bin/true", "true", NULL);
    abort();
  }
  wait(NULL);
}

static void exchange_byte(void) {
  char byte = 0;
  if (write(descriptor, &byte, 1) != 1 || read(descriptor, &byte, 1) != 1) abort();
}

static void read_block(void) {
  static _Alignas(kBlockSize) char block[kBlockSize];
  if (pread(descriptor, block, kBlockSize, 0) != kBlockSize) abort();
}

static int connect_to_echo(void) {
  struct sockaddr_in place = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  struct sockaddr* address = (struct sockaddr*)&place;
  socklen_t size = sizeof place;
  int listener = socket(AF_INET, SOCK_STREAM, 0);
  if (bind(listener, address, size) || listen(listener, 1) || getsockname(listener, address, &size)) abort();
  if (fork() == 0) {
    char byte;
    int peer = accept(listener, NULL, NULL);
    while (read(peer, &byte, 1) == 1 && write(peer, &byte, 1) == 1) {
    }
    _exit(0);
  }
  int client = socket(AF_INET, SOCK_STREAM, 0);
  if (connect(client, address, size)) abort();
  return client;
}

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  if (sched_setaffinity(0, sizeof one, &one)) abort();
  void (*turn)(void) = strcmp(argv[2], "threads") == 0 ? create_thread : run_program;
  if (strcmp(argv[2], "tcp") == 0) descriptor = connect_to_echo(), turn = exchange_byte;
  if (strcmp(argv[2], "disk") == 0) descriptor = open(argv[3], O_RDONLY | O_DIRECT), turn = read_block;

  long start = wall_us();
  long turns = 0;
  for (long deadline = start + seconds_arg_us(argc, argv, 0); wall_us() < deadline; turns++) turn();
  printf("turns %ld\nturn_ns %ld\n", turns, turns ? (wall_us() - start) * 1000 / turns : 0);
}
