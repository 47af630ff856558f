// logstats [SECONDS]: one thread writes a web server's log to a socket, and another ranks its pages.
// A small program with the mixed stacks of a real one: its own code, the C library and the kernel.
#include "truth.h"

#include <pthread.h>
#include <regex.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>

enum { kLineSize = 128, kBatch = 2000, kReportSize = 4 << 20 };

struct request {
  char path[32];
  long bytes;
};

static int sockets[2];
static regex_t request_pattern;
static long requests_seen;

FRAME static void format_line(char* line, long number) {
  char date[32];
  struct tm fields;
  const time_t when = number;
  strftime(date, sizeof date, "%d/%b/%Y:%T", gmtime_r(&when, &fields));
  snprintf(line, kLineSize, "[%s] GET /item/%ld %ld %.3f", date, random() % 500, random() % 9000, drand48());
  NO_TAIL_CALL();
}

FRAME static void send_line(const char* line) {
  if (send(sockets[0], line, kLineSize, 0) != kLineSize) abort();
}

FRAME static void* write_log(void* duration) {
  pthread_setname_np(pthread_self(), "writer");
  char line[kLineSize] = {0};
  const long end = wall_us() + (long)duration;
  for (long number = 0; number % kBatch != 0 || wall_us() < end; number++) {
    format_line(line, number);
    send_line(line);
  }
  close(sockets[0]);
  return NULL;
}

FRAME static int receive_line(char* line) { return recv(sockets[1], line, kLineSize, MSG_WAITALL) == kLineSize; }

FRAME static void parse_line(const char* line, struct request* request) {
  regmatch_t match;
  if (regexec(&request_pattern, line, 1, &match, 0) != 0) abort();
  snprintf(request->path, sizeof request->path, "%.*s", match.rm_eo - match.rm_so, line + match.rm_so);
  request->bytes = strtol(line + match.rm_eo, NULL, 10);
}

FRAME static int read_batch(struct request* batch) {
  char line[kLineSize];
  int count = 0;
  while (count < kBatch && receive_line(line)) parse_line(line, &batch[count++]);
  return count;
}

FRAME static int compare_paths(const void* a, const void* b) {
  return strverscmp(((const struct request*)a)->path, ((const struct request*)b)->path);
}

FRAME static void sort_batch(struct request* batch, int count) {
  qsort(batch, count, sizeof *batch, compare_paths);
  NO_TAIL_CALL();
}

// Into fresh pages, so that there are page faults to see.
FRAME static void render_report(const struct request* batch, int count) {
  char* report = mmap(NULL, kReportSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (report == MAP_FAILED) abort();
  for (int i = 0; i < count; i++) snprintf(report + i * 1024L, 1024, "%-32s%8ld", batch[i].path, batch[i].bytes);
  munmap(report, kReportSize);
  NO_TAIL_CALL();
}

FRAME static void rank_pages(void) {
  static struct request batch[kBatch];
  for (int count; (count = read_batch(batch)) > 0; requests_seen += count) {
    sort_batch(batch, count);
    render_report(batch, count);
  }
}

int main(int argc, char** argv) {
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) || regcomp(&request_pattern, "/item/[0-9]+", REG_EXTENDED)) abort();
  pthread_t writer;
  pthread_create(&writer, NULL, write_log, (void*)seconds_arg_us(argc, argv, 3));
  rank_pages();
  pthread_join(writer, NULL);
  printf("requests %ld\n", requests_seen);
}
