#include "daemon/sampler/kernel_types.h"

#include <bpf/btf.h>
#include <fmt/format.h>

#include <span>

namespace profd::sampler {
namespace {

// Also looks inside members that have no name.
std::optional<int64_t> OffsetWithin(const btf* types, uint32_t id, std::string_view name) {
  const btf_type* type = btf__type_by_id(types, id);
  const std::span members(btf_members(type), btf_is_composite(type) ? btf_vlen(type) : 0);
  for (size_t i = 0; i < members.size(); ++i) {
    const int64_t offset = btf_member_bit_offset(type, i) / 8;
    if (btf__name_by_offset(types, members[i].name_off) == name) return offset;
    if (members[i].name_off != 0) continue;
    if (const auto inner = OffsetWithin(types, members[i].type, name)) return offset + *inner;
  }
  return std::nullopt;
}

}  // namespace

KernelTypes::KernelTypes() : types_(btf__load_vmlinux_btf(), btf__free) {}

bool KernelTypes::HasTracepoint(std::string_view name) const {
  const std::string type = fmt::format("btf_trace_{}", name);
  return types_ && btf__find_by_name_kind(types_.get(), type.c_str(), BTF_KIND_TYPEDEF) > 0;
}

int64_t KernelTypes::SizeOf(const char* structure) const {
  const int id = types_ ? btf__find_by_name_kind(types_.get(), structure, BTF_KIND_STRUCT) : 0;
  return id > 0 ? btf__resolve_size(types_.get(), id) : 0;
}

std::optional<int64_t> KernelTypes::MemberOffset(const char* structure, std::string_view member) const {
  const int id = btf__find_by_name_kind(types_.get(), structure, BTF_KIND_STRUCT);
  return id > 0 ? OffsetWithin(types_.get(), id, member) : std::nullopt;
}

std::optional<int64_t> KernelTypes::PerCpuOffset(std::string_view variable) const {
  const int id = btf__find_by_name_kind(types_.get(), ".data..percpu", BTF_KIND_DATASEC);
  if (id <= 0) return std::nullopt;
  const btf_type* section = btf__type_by_id(types_.get(), id);
  for (const btf_var_secinfo& place : std::span(btf_var_secinfos(section), btf_vlen(section))) {
    const btf_type* declaration = btf__type_by_id(types_.get(), place.type);
    if (btf__name_by_offset(types_.get(), declaration->name_off) == variable) return place.offset;
  }
  return std::nullopt;
}

std::optional<int64_t> KernelTypes::QueueToPreemptCount() const {
  if (!types_) return std::nullopt;
  std::optional<int64_t> count = PerCpuOffset("__preempt_count");
  // From Linux 6.2 to 6.14.
  if (const auto hot = PerCpuOffset("pcpu_hot"), within = MemberOffset("pcpu_hot", "preempt_count"); hot && within) {
    count = *hot + *within;
  }
  if (!count) return MemberOffset("thread_info", "preempt_count") ? std::optional<int64_t>(0) : std::nullopt;
  const auto queue = PerCpuOffset("runqueues");
  return queue && MemberOffset("cfs_rq", "rq") ? std::optional(*count - *queue) : std::nullopt;
}

}  // namespace profd::sampler
