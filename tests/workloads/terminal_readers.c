// terminal_readers: two threads read one silent terminal for good, so that one of them waits for a kernel mutex.
#include "truth.h"

#include <fcntl.h>

static void* reader(void* terminal) {
  char byte;
  pthread_setname_np(pthread_self(), "reader");
  if (read(*(int*)terminal, &byte, 1) < 0) abort();
  return NULL;
}

int main(void) {
  int master = posix_openpt(O_RDWR | O_NOCTTY);
  if (master < 0 || unlockpt(master)) abort();
  int terminal = open(ptsname(master), O_RDWR | O_NOCTTY);
  pthread_t threads[2];
  for (int i = 0; i < 2; i++) pthread_create(&threads[i], NULL, reader, &terminal);
  pthread_join(threads[0], NULL);
}
