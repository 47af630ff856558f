// stalling_fs FILE MOUNT_POINT: a FUSE file system in which every name is FILE. After SIGUSR1 it answers no read.
#define FUSE_USE_VERSION 31
#include <fcntl.h>
#include <fuse3/fuse.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static int content;
static volatile sig_atomic_t stalled;

static void stall(int signal) {
  stalled = signal;
  if (write(STDOUT_FILENO, "stalled\n", 8) < 0) _exit(1);
}

static int get_attributes(const char* path, struct stat* status, struct fuse_file_info* file) {
  (void)file;
  fstat(content, status);
  if (strcmp(path, "/") == 0) status->st_mode = S_IFDIR | 0755;
  return 0;
}

static int read_file(const char* path, char* buffer, size_t size, off_t offset, struct fuse_file_info* file) {
  (void)path;
  (void)file;
  while (stalled) pause();
  return (int)pread(content, buffer, size, offset);
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  content = open(argv[1], O_RDONLY);
  signal(SIGUSR1, stall);
  const struct fuse_operations operations = {.getattr = get_attributes, .read = read_file};
  char* arguments[] = {argv[0], "-f", "-oallow_other", argv[2]};
  return fuse_main(4, arguments, &operations, NULL);
}
