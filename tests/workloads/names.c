// names [COUNT]: starts COUNT short-lived processes, each with a name of its own, and prints the CPU time of them all.
#include "truth.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

static long used_us(int who) {
  struct rusage usage;
  getrusage(who, &usage);
  return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000 + usage.ru_utime.tv_usec + usage.ru_stime.tv_usec;
}

int main(int argc, char** argv) {
  for (int left = argc > 1 ? atoi(argv[1]) : 10000; left > 0; left--) {
    if (fork() == 0) {
      char name[16];
      snprintf(name, sizeof name, "n%d", left);
      _exit(prctl(PR_SET_NAME, name));
    }
    wait(NULL);
  }
  printf("cpu %ld\n", used_us(RUSAGE_SELF) + used_us(RUSAGE_CHILDREN));
}
