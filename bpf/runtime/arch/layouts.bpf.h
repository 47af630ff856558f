// Where runtimes differ between CPUs.
#pragma once

#if defined(__TARGET_ARCH_x86)
enum {
  kGoroutineRegister = 0,   // none is needed, as Go always has it in TLS
  kHotspotSenderReach = 0,  // how far below an interpreted frame its caller's stack pointer can be
  kV8EntryFrameExit = 64,   // how far below an entry frame the last exit frame is kept
};
#elif defined(__TARGET_ARCH_arm64)
enum {
  kGoroutineRegister = 28,  // Go uses TLS only if it has C code
  kHotspotSenderReach = 512 << 10,
  kV8EntryFrameExit = 24,
};
#endif
