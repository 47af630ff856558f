// ifuncs: calls functions whose code the loader chooses, 2,000 times each.
#include <string.h>

static char text[65536], copy[65536];

static inline __attribute__((always_inline)) int sum_of(const char* bytes) {
  int sum = 0;
  for (unsigned i = 0; i < sizeof text; i++) sum += bytes[i];
  return sum;
}

#if defined(__x86_64__)
__attribute__((target_clones("avx2", "default"))) int sum_all(const char* bytes) { return sum_of(bytes); }
#else
static int sum_wide(const char* bytes) { return sum_of(bytes); }
static int sum_narrow(const char* bytes) { return sum_of(bytes) + 1; }
static int (*choose_sum(unsigned long features))(const char*) { return features & 2 ? sum_wide : sum_narrow; }
int sum_all(const char* bytes) __attribute__((ifunc("choose_sum")));
#endif

int main(void) {
  volatile long sink = 0;
  memset(text, 1, sizeof text - 1);
  memset(copy, 1, sizeof copy - 1);
  for (int i = 0; i < 2000; i++) {
    sink += memcmp(text, copy, sizeof text) != 0;
    sink += strlen(text);
    sink += strchr(text, 2) == NULL;
    sink += sum_all(text);
  }
}
