#include "tests/support/requirements.h"

#include <linux/bpf.h>
#include <sys/syscall.h>

#include <cstdlib>
#include <cstring>

#include "tests/support/cgroup.h"
#include "tests/support/files.h"

namespace profd::test {

bool InCi() {
  const char* value = getenv("CI");
  return value != nullptr && *value != '\0';
}

std::string WhyNoBpf() {
  if (geteuid() != 0) return "loading BPF programs needs root";
  if (!Exists("/sys/kernel/btf/vmlinux")) return "this kernel has no BTF";
  if (CgroupMount().empty()) return "cgroup v2 is not mounted";
  bpf_attr map;
  memset(&map, 0, sizeof map);
  map.map_type = BPF_MAP_TYPE_ARRAY;
  map.key_size = map.value_size = map.max_entries = sizeof(uint32_t);
  const UniqueFd created(static_cast<int>(syscall(SYS_bpf, BPF_MAP_CREATE, &map, sizeof map)));
  return created ? "" : std::string("the kernel refuses bpf(): ") + strerror(errno);
}

}  // namespace profd::test
