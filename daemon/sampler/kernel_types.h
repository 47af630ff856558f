#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

struct btf;

namespace profd::sampler {

// What the running kernel's BTF says.
class KernelTypes {
 public:
  KernelTypes();

  bool HasTracepoint(std::string_view name) const;
  // Of a structure; 0 if there is none.
  int64_t SizeOf(const char* structure) const;
  // The distance from a CPU's run queue to its preempt count, or 0 if each thread has the count. Nothing if BPF cannot
  // reach it.
  std::optional<int64_t> QueueToPreemptCount() const;

 private:
  std::optional<int64_t> MemberOffset(const char* structure, std::string_view member) const;
  std::optional<int64_t> PerCpuOffset(std::string_view variable) const;

  std::unique_ptr<btf, void (*)(btf*)> types_;
};

}  // namespace profd::sampler
