#pragma once

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <string_view>

namespace profd::fuzz {

struct Target {
  void (*run)(std::string_view input) = nullptr;
  std::string (*seed)() = nullptr;  // for a format that is not lines of text
};

inline std::map<std::string, Target>& Targets() {
  static std::map<std::string, Target> targets;
  return targets;
}

inline bool Register(const std::string& name, decltype(Target::run) run, decltype(Target::seed) seed = nullptr) {
  return Targets().emplace(name, Target{run, seed}).second;
}

// For a promise of the code under test.
inline void Require(bool holds, const char* promise) {
  if (holds) return;
  std::fprintf(stderr, "broken promise: %s\n", promise);
  std::abort();
}

}  // namespace profd::fuzz
