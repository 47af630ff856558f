// brief [COUNT]: runs itself COUNT times; each run is a new process that lives about 10 ms.
#include "truth.h"

#include <string.h>
#include <sys/wait.h>

FRAME static long brief_leaf(void) { return burn(10000); }
FRAME static void brief_caller(void) {
  printf("brief_leaf %ld\n", brief_leaf());
  NO_TAIL_CALL();
}

int main(int argc, char** argv) {
  if (argc > 1 && !strcmp(argv[1], "child")) {
    brief_caller();
    return 0;
  }
  for (int left = argc > 1 ? atoi(argv[1]) : 200; left > 0; left--) {
    if (fork() == 0) {
      execl(argv[0], argv[0], "child", NULL);
      _exit(1);
    }
    wait(NULL);
  }
}
