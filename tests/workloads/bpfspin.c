// bpfspin NAME...: loads a BPF program of each name in turn, runs it for a while, and unloads it.
// The programs are attached to nothing. Needs root.
#include "truth.h"

#include <linux/bpf.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>

static int bpf(int command, union bpf_attr* attributes) {
  int result = syscall(SYS_bpf, command, attributes, sizeof *attributes);
  if (result < 0) perror("bpf"), exit(1);
  return result;
}

static int load(const char* name) {
  const struct bpf_insn count_up[] = {
      {.code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 0},
      {.code = BPF_ALU64 | BPF_ADD, .imm = 1},
      {.code = BPF_JMP | BPF_JLT | BPF_K, .off = -2, .imm = 2000},
      {.code = BPF_JMP | BPF_EXIT},
  };
  union bpf_attr attributes;
  memset(&attributes, 0, sizeof attributes);
  attributes.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
  attributes.insns = (uintptr_t)count_up;
  attributes.insn_cnt = sizeof count_up / sizeof *count_up;
  attributes.license = (uintptr_t)"GPL";
  snprintf(attributes.prog_name, sizeof attributes.prog_name, "%s", name);
  return bpf(BPF_PROG_LOAD, &attributes);
}

static void run(int program) {
  char packet[64] = "";
  union bpf_attr attributes;
  memset(&attributes, 0, sizeof attributes);
  attributes.test.prog_fd = program;
  attributes.test.data_in = (uintptr_t)packet;
  attributes.test.data_size_in = sizeof packet;
  attributes.test.repeat = 1000;
  bpf(BPF_PROG_TEST_RUN, &attributes);
}

int main(int argc, char** argv) {
  for (int i = 1; i < argc; i++) {
    int program = load(argv[i]);
    long start = cpu_us();
    while (cpu_us() - start < 300000) run(program);
    printf("%s %ld\n", argv[i], cpu_us() - start);
    close(program);
    usleep(100000);  // so that the next is likely to get the same address
  }
}
