#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "tests/support/process.h"

namespace profd::test {

// Where cgroup v2 is mounted, or empty.
std::string CgroupMount();

// A cgroup v2 of the test's own. Destruction kills what is left in it, and removes it.
class Cgroup {
 public:
  Cgroup();
  Cgroup(const Cgroup& parent, std::string_view name);
  Cgroup(const Cgroup&) = delete;
  Cgroup& operator=(const Cgroup&) = delete;
  ~Cgroup();

  // As scope.cgroups and --cgroup take it.
  const std::string& path() const { return path_; }
  std::string Directory() const { return CgroupMount() + path_; }

  // By the kernel's count, which has the ends of processes that their parents' counts miss.
  int64_t CpuMicroseconds() const;

  Child Start(const Command& command, RunOptions options = {}) const;
  Outcome Run(const Command& command, const RunOptions& options = {}) const { return Start(command, options).Wait(); }

 private:
  explicit Cgroup(std::string path);

  std::string path_;
};

}  // namespace profd::test
