// toy_jit MODE: runs main > first_phase > generated code > native_helper > generated code > spin. Its perf map is
//   early     written before the code runs
//   replaced  the same; then it waits for a line, renames the code, and runs it from second_phase
//   at-exit   written as the process ends
//   link      a link to a good map
//   fifo      a FIFO
//   huge      a terabyte of nothing
#include "truth.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

typedef void (*Callback)(void);
typedef void (*Generated)(Callback);

enum { kSlot = 64 };
// push rbp; mov rbp, rsp; call rdi; pop rbp; ret
static const unsigned char kCode[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
static unsigned char* code;

FRAME static void spin(void) { burn(80000); }
FRAME static void native_helper(void) {
  ((Generated)(code + kSlot))(spin);
  NO_TAIL_CALL();
}
FRAME static void first_phase(void) {
  ((Generated)code)(native_helper);
  NO_TAIL_CALL();
}
FRAME static void second_phase(void) {
  ((Generated)code)(native_helper);
  NO_TAIL_CALL();
}

static void write_map(const char* path, const char* prefix) {
  FILE* map = fopen(path, "a");
  if (!map) exit(1);
  fprintf(map, "%lx %zx %s outer\n", (unsigned long)code, sizeof kCode, prefix);
  fprintf(map, "%lx %zx %s inner\n", (unsigned long)code + kSlot, sizeof kCode, prefix);
  fclose(map);
}

int main(int argc, char** argv) {
  const char* mode = argc > 1 ? argv[1] : "";
  char path[64], other[80];
  snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
  snprintf(other, sizeof other, "%s.target", path);
  code = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(code, kCode, sizeof kCode);
  memcpy(code + kSlot, kCode, sizeof kCode);
  mprotect(code, 4096, PROT_READ | PROT_EXEC);

  if (strcmp(mode, "link") == 0) {
    write_map(other, "old");
    if (symlink(other, path) != 0) return 1;
  } else if (strcmp(mode, "fifo") == 0) {
    if (mkfifo(path, 0600) != 0) return 1;
  } else if (strcmp(mode, "at-exit") != 0) {
    write_map(path, "old");
    if (strcmp(mode, "huge") == 0 && truncate(path, 1L << 40) != 0) return 1;
  }
  first_phase();
  if (strcmp(mode, "at-exit") == 0) write_map(path, "old");
  if (strcmp(mode, "replaced") == 0) {
    puts("ready");
    fflush(stdout);
    getchar();
    write_map(path, "new");
    second_phase();
  }
  return 0;
}
