// loopio NAME MIB: as process NAME, writes MIB mebibytes to a loop device of its own.
// loopio NAME MIB OTHER: a second process, OTHER, writes as much to the same device at the same time.
// The kernel does the copying in kworker threads, so most of the cost is outside this process.
// Needs root. The device is backed by anonymous memory and goes away on exit.
#include "truth.h"

#include <fcntl.h>
#include <linux/loop.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum { kMiB = 1 << 20, kChunk = 4 * kMiB, kDeviceSize = 256 * kMiB };

static int check(int result, const char* what) {
  if (result < 0) perror(what), exit(1);
  return result;
}

static int open_loop_device(void) {
  struct loop_config config = {.info.lo_flags = LO_FLAGS_AUTOCLEAR};
  config.fd = check(memfd_create("loopio", 0), "memfd_create");
  check(ftruncate(config.fd, kDeviceSize), "ftruncate");
  int control = check(open("/dev/loop-control", O_RDWR), "/dev/loop-control");
  for (int attempt = 0; attempt < 10; attempt++) {  // another process may take the free device first
    char path[32];
    int number = check(ioctl(control, LOOP_CTL_GET_FREE), "loop");
    snprintf(path, sizeof path, "/dev/loop%d", number);
    int device = check(open(path, O_RDWR | O_DIRECT), path);
    if (ioctl(device, LOOP_CONFIGURE, &config) == 0) {
      dprintf(STDOUT_FILENO, "device %d\n", number);
      return device;
    }
    close(device);
  }
  return check(-1, "LOOP_CONFIGURE");
}

FRAME static void write_chunks(int device, long bytes) {
  char* chunk = mmap(NULL, kChunk, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  for (long done = 0; done < bytes; done += kChunk) check(pwrite(device, chunk, kChunk, done % kDeviceSize), "pwrite");
}

int main(int argc, char** argv) {
  if (argc != 3 && argc != 4) return fputs("usage: loopio NAME MIB [OTHER]\n", stderr), 2;
  prctl(PR_SET_NAME, argv[1]);
  int device = open_loop_device();
  if (argc == 4 && check(fork(), "fork") == 0) prctl(PR_SET_NAME, argv[3]);
  write_chunks(device, atol(argv[2]) * kMiB);
  wait(NULL);
  printf("own_cpu %ld\n", cpu_us());
}
