// Built twice, so that two libraries have different names at the same offsets.
#include "truth.h"

FRAME static void PLUGIN_WORK(void) { burn(80000); }

void plugin_entry(void) {
  PLUGIN_WORK();
  NO_TAIL_CALL();
}
