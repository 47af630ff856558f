// names [COUNT]: starts COUNT short-lived processes, each with a name of its own.
#include "truth.h"

#include <sys/prctl.h>
#include <sys/wait.h>

int main(int argc, char** argv) {
  for (int left = argc > 1 ? atoi(argv[1]) : 10000; left > 0; left--) {
    if (fork() == 0) {
      char name[16];
      snprintf(name, sizeof name, "n%d", left);
      _exit(prctl(PR_SET_NAME, name));
    }
    wait(NULL);
  }
}
