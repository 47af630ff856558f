// toy_jit MODE [MEMORY]: runs main > first_phase > generated code > native_helper > generated code > spin. Its perf map
// is
//   early     written before the code runs
//   replaced  the same; then it waits for a line, renames the code, and runs it from second_phase
//   churn     appended to for each of 1,000 pieces of code, made among 60,000 executable mappings
//   tiny      written early, for outer code that does nothing but call inner code, which is all prologue and epilogue
//   at-exit   written as the process ends
//   link      a link to a good map
//   fifo      a FIFO
//   huge      a terabyte of nothing
// The code is in private anonymous memory, or in a shared mapping of MEMORY: memfd, shared (anonymous), or a path.
#include "truth.h"

#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "crowd.h"
#include "machine_code.h"

typedef void (*Callback)(void);
typedef void (*Generated)(Callback);

static const Code kCode[] = {FRAMED_CALL}, kLoop[] = {FRAMED_LOOP}, kEmpty[] = {FRAMED_NOTHING};
static bool tiny;
static unsigned char* code;
static long spin_us = 80000;

FRAME static void spin(void) { burn(spin_us); }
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
  fprintf(map, "%lx %x %s outer\n", (unsigned long)code, kSlot, prefix);
  fprintf(map, "%lx %x %s inner\n", (unsigned long)code + kSlot, kSlot, prefix);
  fclose(map);
}

static void generate(unsigned char* page) {
  code = page;
  mprotect(code, kPageSize, PROT_READ | PROT_WRITE);
  memcpy(code, tiny ? kLoop : kCode, tiny ? sizeof kLoop : sizeof kCode);
  memcpy(code + kSlot, tiny ? kEmpty : kCode, tiny ? sizeof kEmpty : sizeof kCode);
  __builtin___clear_cache((char*)code, (char*)code + kPageSize);
  mprotect(code, kPageSize, PROT_READ | PROT_EXEC);
}

static unsigned char* map_page(const char* memory) {
  if (!memory || strcmp(memory, "shared") == 0) {
    return mmap(NULL, kPageSize, PROT_NONE, (memory ? MAP_SHARED : MAP_PRIVATE) | MAP_ANONYMOUS, -1, 0);
  }
  int file = strcmp(memory, "memfd") == 0 ? memfd_create("vmem", 0) : open(memory, O_RDWR | O_CREAT, 0600);
  if (ftruncate(file, kPageSize) != 0 && strcmp(memory, "/dev/zero") != 0) exit(1);
  return mmap(NULL, kPageSize, PROT_NONE, MAP_SHARED, file, 0);
}

static void churn(const char* path) {
  enum { kRounds = 1000 };
  unsigned char** pages = map_crowd();
  say_and_wait("ready");
  spin_us = 300;
  for (int round = 0; round < kRounds; round++) {
    generate(pages[(size_t)round * (kCrowdSize / kRounds)]);
    write_map(path, round % 2 ? "new" : "old");
    round % 2 ? second_phase() : first_phase();
  }
  say_and_wait("done");
}

int main(int argc, char** argv) {
  const char* mode = argc > 1 ? argv[1] : "";
  char path[64], other[80];
  snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
  snprintf(other, sizeof other, "%s.target", path);
  if (strcmp(mode, "churn") == 0) {
    churn(path);
    return 0;
  }
  tiny = strcmp(mode, "tiny") == 0;
  generate(map_page(argc > 2 ? argv[2] : NULL));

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
    say_and_wait("ready");
    write_map(path, "new");
    second_phase();
  }
  return 0;
}
