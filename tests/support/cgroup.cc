#include "tests/support/cgroup.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <atomic>
#include <cstdio>

#include "profd/base/text.h"
#include "tests/support/check.h"
#include "tests/support/files.h"
#include "tests/support/truth.h"

namespace profd::test {
namespace {

// Below the test's own cgroup, so that the limits set on the test hold for what it starts.
std::string NewCgroupPath() {
  static std::atomic<int> made = 0;
  const std::string memberships = ReadText("/proc/self/cgroup");
  std::string own;
  for (const std::string_view line : Split(memberships, '\n')) {
    if (line.starts_with("0::/") && line != "0::/") own = line.substr(line.find('/'));
  }
  return own + "/profd-test-" + std::to_string(getpid()) + "-" + std::to_string(made++);
}

}  // namespace

std::string CgroupMount() {
  constexpr size_t kMountPointField = 4;
  const std::string mounts = ReadText("/proc/self/mountinfo");
  for (const std::string_view line : Split(mounts, '\n')) {
    if (line.find(" - cgroup2 ") != std::string_view::npos) return std::string(Split(line, ' ').at(kMountPointField));
  }
  return {};
}

Cgroup::Cgroup() : Cgroup(NewCgroupPath()) {}

Cgroup::Cgroup(const Cgroup& parent, std::string_view name) : Cgroup(parent.path_ + "/" + std::string(name)) {}

Cgroup::Cgroup(std::string path) : path_(std::move(path)) {
  CheckCall(mkdir(Directory().c_str(), 0755), "creating " + Directory());
}

Cgroup::~Cgroup() {
  const std::string directory = Directory();
  const UniqueFd kill_switch(open((directory + "/cgroup.kill").c_str(), O_WRONLY | O_CLOEXEC));
  if (!kill_switch) return;  // the test removed it
  const auto removed = [&] { return rmdir(directory.c_str()) == 0; };
  if (write(kill_switch.get(), "1", 1) != 1 || !WaitUntil(removed)) perror(directory.c_str());
}

int64_t Cgroup::CpuMicroseconds() const { return ParseTruth(ReadText(Directory() + "/cpu.stat")).at("usage_usec"); }

Child Cgroup::Start(const Command& command, RunOptions options) const {
  options.cgroup_directory = Directory();
  return Child(command, options);
}

}  // namespace profd::test
