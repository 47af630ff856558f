// calls: calls functions that return in each awkward way.
// calls hot: calls one short function until it is stopped, and prints a line for every ten million calls.
// calls orphan: its main thread exits, and another goes on calling. With a second argument, for good.
// calls crowd: calls the short function for a moment, with 500 threads asleep.
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <chrono>
#include <csetjmp>
#include <cstdio>
#include <stdexcept>
#include <string_view>
#include <thread>

#define FRAME __attribute__((noipa))

namespace shapes {

constexpr int kCalls = 200;
constexpr auto kSpin = std::chrono::milliseconds(1);

std::jmp_buf escape;

long CpuNs() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}

FRAME void Spin() {
  const long end = CpuNs() + std::chrono::nanoseconds(kSpin).count();
  while (CpuNs() < end) {
  }
}

// Only the innermost call spins, so every level takes as long as one spin.
FRAME void Recurse(int depth) {
  if (depth > 1) Recurse(depth - 1);
  if (depth == 1) Spin();
  asm volatile("");
}

FRAME void TailCall() { Spin(); }

FRAME void SleepAndMove(int cpu) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(cpu, &one);
  sched_setaffinity(0, sizeof one, &one);
  usleep(1000);
  asm volatile("");
}

FRAME void MayThrow(bool fail) {
  if (fail) throw std::runtime_error("as asked");
  Spin();
  asm volatile("");
}

FRAME void MayJump(bool fail) {
  if (fail) std::longjmp(escape, 1);  // NOLINT(cert-err52-cpp)
  Spin();
  asm volatile("");
}

FRAME void FirstCaller() {
  for (int i = 0; i < kCalls; ++i) Recurse(3);
}

FRAME void Escape(bool fail) {
  if (setjmp(escape) == 0) MayJump(fail);  // NOLINT(cert-err52-cpp)
}

FRAME int Catch(bool fail) {
  try {
    MayThrow(fail);
    return 0;
  } catch (const std::runtime_error&) {
    return 1;
  }
}

}  // namespace shapes

FRAME void Hot() { asm volatile("" : : "r"(0)); }

int main(int argc, char** argv) {
  if (argc > 1 && std::string_view(argv[1]) == "orphan") {
    std::thread([argc] {
      // NOLINTNEXTLINE(bugprone-infinite-loop): with a further argument it runs until it is killed
      do shapes::FirstCaller();
      while (argc > 2);
    }).detach();
    pthread_exit(nullptr);
  }
  if (argc > 1 && std::string_view(argv[1]) == "crowd") {
    for (int i = 0; i < 500; ++i) std::thread(pause).detach();
    for (int i = 0; i < 20000; ++i) Hot();
    return 0;
  }
  if (argc > 1) {
    dprintf(STDOUT_FILENO, "address %lu\n", reinterpret_cast<unsigned long>(&Hot));
    for (long calls = 0;; ++calls) {
      Hot();
      if (calls % 10000000 == 0) dprintf(STDOUT_FILENO, "calls %ld\n", calls);
    }
  }
  std::jthread other(shapes::FirstCaller);
  int caught = 0;
  for (int i = 0; i < shapes::kCalls; ++i) {
    shapes::TailCall();
    shapes::SleepAndMove(i % 2);
    shapes::Escape(i % 2 == 0);
    caught += shapes::Catch(i % 2 == 0);
  }
  std::printf("caught %d\n", caught);
}
