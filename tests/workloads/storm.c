// storm SECONDS KIND [FOLDER]: work that strains a profiler, for that long. It prints its own CPU time.
//   execs     forks and execs as fast as it can
//   binaries  writes a new program into FOLDER, runs it and deletes it
//   stacks    runs under 131,072 different stacks
//   names     starts processes that each have a name of their own
#include "truth.h"

#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/wait.h>

enum { kLevels = 17 };

FRAME static void storm_leaf(long turns) {
  for (long i = 0; i < turns; i++) __asm__ volatile("" : "+r"(i));
}

static void branch(long path, int level);
FRAME static void go_left(long path, int level) {
  branch(path, level);
  NO_TAIL_CALL();
}
FRAME static void go_right(long path, int level) {
  branch(path, level);
  NO_TAIL_CALL();
}
static void branch(long path, int level) {
  if (level == kLevels)
    storm_leaf(50000);
  else
    (path >> level & 1 ? go_left : go_right)(path, level + 1);
}

static void run_briefly(const char* program, const char* turns) {
  if (fork() == 0) {
    execl(program, "storm", turns, NULL);
    abort();
  }
  wait(NULL);
}

static void run_new_binary(const char* self, const char* folder, long number) {
  char path[4096];
  snprintf(path, sizeof path, "%s/storm-%d-%ld", folder, getpid(), number);
  int from = open(self, O_RDONLY);
  int to = open(path, O_WRONLY | O_CREAT | O_EXCL, 0700);
  if (sendfile(to, from, NULL, 1 << 30) < 0 || write(to, &number, sizeof number) < 0) abort();
  close(from);
  close(to);
  run_briefly(path, "2000000");
  unlink(path);
}

static void run_under_new_name(long number) {
  if (fork() == 0) {
    char name[32];
    snprintf(name, sizeof name, "name-%ld", number);
    prctl(PR_SET_NAME, name);
    storm_leaf(20000);
    _exit(0);
  }
  wait(NULL);
}

int main(int argc, char** argv) {
  if (argc == 2) {
    storm_leaf(atol(argv[1]));
    return 0;
  }
  long deadline = wall_us() + seconds_arg_us(argc, argv, 0);
  long rounds = 0;
  for (; wall_us() < deadline; rounds++) {
    if (strcmp(argv[2], "execs") == 0) run_briefly(argv[0], "0");
    if (strcmp(argv[2], "binaries") == 0) run_new_binary(argv[0], argv[3], rounds);
    if (strcmp(argv[2], "stacks") == 0) branch(rounds, 0);
    if (strcmp(argv[2], "names") == 0) run_under_new_name(rounds);
  }
  printf("rounds %ld\ncpu %ld\n", rounds, cpu_us());
}
