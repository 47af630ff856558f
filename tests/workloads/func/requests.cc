// requests CALLS SLOW_MS [wait]: calls handle_request, which five times takes twice SLOW_MS, and prints the number and
// time of the calls that took over SLOW_MS. With `wait`, it begins after a line of input.
#include <atomic>
#include <thread>

#include "truth.h"

static long slow_us;
static long rehash_us;
static long backend_us;

extern "C" {

FRAME void parse_request() {
  for (int i = 0; i < 300000; i++) __asm__ volatile("" : "+r"(i));
}

FRAME void rehash_table() { rehash_us += burn(slow_us); }

FRAME void ask_backend() {
  const long start = wall_us();
  for (int i = 0; i < 10; ++i) usleep(slow_us / 10);
  backend_us += wall_us() - start;
}

FRAME void between_requests(long us) {
  burn(us);
  usleep(us);
  NO_TAIL_CALL();
}

// At -O2, the call at the end of the first is a jump.
FRAME void stage_two() {
  usleep(slow_us * 2 / 3);
  NO_TAIL_CALL();
}
FRAME void stage_one() {
  usleep(slow_us * 2 / 3);
  stage_two();
}

enum Kind { kFast, kSlow, kThrows };

FRAME void handle_request(Kind kind) {
  parse_request();
  if (kind == kThrows) throw kind;
  if (kind == kSlow) {
    rehash_table();
    handle_request(kFast);
    ask_backend();
  }
  NO_TAIL_CALL();
}

}  // extern "C"

int main(int, char** argv) {
  const int calls = atoi(argv[1]);
  slow_us = 1000 * atol(argv[2]);
  setlinebuf(stdout);
  puts("ready");
  if (argv[3] != nullptr) getchar();
  std::atomic<bool> stop = false;
  std::thread bystander([&] {
    while (!stop) between_requests(slow_us / 20), usleep(slow_us / 4);
  });
  try {
    handle_request(kThrows);
  } catch (Kind) {
    between_requests(2 * slow_us);
  }
  long slow_calls = 0, slow_total = 0;
  for (int i = 0; i < calls; ++i) {
    const long start = wall_us();
    handle_request(i % (calls / 5) == calls / 10 ? kSlow : kFast);
    const long length = wall_us() - start;
    if (length > slow_us) ++slow_calls, slow_total += length;
    if (i % 200 == 0) between_requests(slow_us / 5);
  }
  stage_one();
  stop = true;
  bystander.join();
  printf("slow_calls %ld\nslow_total %ld\nrehash_table %ld\nask_backend %ld\ndone\n", slow_calls, slow_total, rehash_us,
         backend_us);
}
