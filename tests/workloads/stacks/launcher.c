// Runs code in ways that a shell cannot.
//   launcher memfd PROGRAM ARGUMENT      from an anonymous file
//   launcher same-pid FIRST SECOND ARG   one after the other, with the same pid
//   launcher plugins FIRST SECOND        loads, runs and unloads each
//   launcher flood FIRST SECOND          the same, with 60,000 executable mappings made in between
#include "truth.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "crowd.h"

static int fail(const char* what) {
  perror(what);
  return 1;
}

static int run_from_memory(char** command) {
  int memory = memfd_create("payload", MFD_CLOEXEC);
  if (sendfile(memory, open(command[0], O_RDONLY | O_CLOEXEC), NULL, 1 << 30) < 0) return fail("sendfile");
  fexecve(memory, command, environ);
  return fail("fexecve");
}

static int run_with_same_pid(char* first, char* second, char* argument) {
  pid_t pid = fork();
  if (pid == 0) return execl(first, first, argument, NULL);
  wait(NULL);
  struct clone_args same = {.exit_signal = SIGCHLD, .set_tid = (unsigned long)&pid, .set_tid_size = 1};
  long again = syscall(SYS_clone3, &same, sizeof same);
  if (again == 0) return execl(second, second, argument, NULL);
  if (again < 0) return fail("clone3");
  wait(NULL);
  return 0;
}

FRAME static int run_plugin(const char* label, const char* path) {
  void* library = dlopen(path, RTLD_NOW);
  if (!library) return fail(dlerror());
  void (*entry)(void) = (void (*)(void))dlsym(library, "plugin_entry");
  printf("%s %ld\n", label, (long)entry);
  entry();
  return dlclose(library);
}
FRAME static int use_first(const char* path) { return run_plugin("first_address", path) != 0; }
FRAME static int use_second(const char* path) { return run_plugin("second_address", path) != 0; }

static int swap_in_flood(const char* first, const char* second) {
  void* library = dlopen(first, RTLD_NOW);
  if (!library || use_first(first)) return 1;
  say_and_wait("loaded");
  map_crowd();
  if (dlclose(library) || !dlopen(second, RTLD_NOW) || use_second(second)) return 1;
  say_and_wait("swapped");
  if (use_second(second)) return 1;
  say_and_wait("done");
  return 0;
}

int main(int argc, char** argv) {
  if (argc == 4 && strcmp(argv[1], "memfd") == 0) return run_from_memory(argv + 2);
  if (argc == 5 && strcmp(argv[1], "same-pid") == 0) return run_with_same_pid(argv[2], argv[3], argv[4]);
  if (argc == 4 && strcmp(argv[1], "plugins") == 0) return use_first(argv[2]) || use_second(argv[3]);
  if (argc == 4 && strcmp(argv[1], "flood") == 0) return swap_in_flood(argv[2], argv[3]);
  fputs("usage: see launcher.c\n", stderr);
  return 2;
}
