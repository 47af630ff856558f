#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "profd/base/result.h"
#include "profd/profile/profile.h"

namespace profd {

enum class TypeChoice : uint8_t { kCpu, kRunnable, kBlocked, kOffCpu, kWall };
enum class KernelThreads : uint8_t { kInclude, kOnly, kExclude };
enum class Charge : uint8_t { kTask, kCause };

// The SELECT options of every front end, apart from the time range. An empty list selects all.
struct Selection {
  TypeChoice type = TypeChoice::kCpu;
  std::vector<int32_t> pids;
  std::vector<int32_t> tids;
  std::vector<int32_t> cpus;
  std::vector<std::string> processes;
  std::vector<std::string> threads;
  std::vector<std::string> cgroups;
  std::vector<std::string> units;
  std::vector<std::string> containers;
  std::vector<std::string> modules;
  KernelThreads kernel_threads = KernelThreads::kInclude;
  std::string focus;
  std::string ignore;
  Charge charge = Charge::kTask;
  bool include_idle = false;  // keep the waits of kernel threads that have nothing to do
};

// A checked Selection, ready to apply to many profiles.
class Selector {
 public:
  static Result<Selector> Create(Selection selection);
  Selector(Selector&&) noexcept;
  Selector& operator=(Selector&&) noexcept;
  ~Selector();

  // Adds the matching samples and threads of `from` to `into`, and merges the info.
  void AddMatches(const Profile& from, Profile& into) const;

 private:
  struct Compiled;
  explicit Selector(std::unique_ptr<Compiled> compiled);
  std::unique_ptr<Compiled> compiled_;
};

}  // namespace profd
