#include "daemon/func/allocator.h"

#include <array>

namespace profd::func {
namespace {

struct AllocatorFunctions {
  AbiAllocatorEntry entry;
  std::string_view symbols;
};

// The C library's, operator new and delete, and what jemalloc, tcmalloc and mimalloc add. The C++ library's operators
// need no probes, as they call malloc and free.
constexpr auto kAllocatorFunctions = std::to_array<AllocatorFunctions>({
    {kAbiMalloc,
     "malloc|valloc|pvalloc|mallocx|tc_malloc_skip_new_handler|tc_new*|"
     "_Zn[wa]m?(St11align_val_t)?(RKSt9nothrow_t)"},
    {kAbiCalloc, "calloc"},
    {kAbiRealloc, "realloc|rallocx"},
    {kAbiMemalign, "memalign|aligned_alloc"},
    {kAbiPosixMemalign, "posix_memalign"},
    {kAbiFree,
     "free|cfree|free_sized|free_aligned_sized|dallocx|sdallocx|tc_delete*|mi_free*|mi_cfree|"
     "_Zd[la]Pv?(m)?(St11align_val_t)?(RKSt9nothrow_t)"},
});

// A program that has jemalloc built in may call it by a prefix: Redis has je_, and Rust's crate _rjem_.
std::string WithPrefixes(std::string_view symbols) { return fmt::format("@(?(tc_|je_|_rjem_)@({}))", symbols); }

}  // namespace

AllocatorFinder::AllocatorFinder() : finder_(WithPrefixes("malloc")) {}

Result<AllocatorPlan> AllocatorFinder::Find(const ProbedProcess& process) {
  AllocatorPlan allocator;
  const std::vector<symbols::MappedFile> files = process.Files();
  for (const symbols::MappedFile& file : files) {
    const Result<elf::FunctionMatches>& matches = finder_.Find(file);
    if (!matches) continue;
    allocator.starts_processes |= matches->starts_processes;
    if (matches->functions.empty()) continue;
    if (const Result<> added = AddFile(process, file, allocator); !added) {
      return Fail("the allocator in {} cannot be probed: {}", file.path, added.error().message);
    }
  }
  // A static program need not show what it calls.
  allocator.starts_processes |= files.size() == 1;
  return allocator;
}

Result<> AllocatorFinder::AddFile(const ProbedProcess& process, const symbols::MappedFile& file,
                                  AllocatorPlan& allocator) {
  for (const auto& [entry, symbols] : kAllocatorFunctions) {
    const Result<elf::FunctionMatches> matches = finder_.Find(file, WithPrefixes(symbols));
    PROFD_TRY(matches);
    if (entry == kAbiFree && (matches->functions.empty() || matches->cut)) return Fail("its free cannot be found");
    for (const elf::FunctionMatch& match : matches->functions) {
      for (const elf::ProbePlan& plan : match.plans) {
        if (plan.points.empty()) return Fail("{}: {}", match.name, plan.problem);
        PROFD_TRY(AddFunction(process, file, plan, entry, allocator));
      }
    }
  }
  return {};
}

Result<> AllocatorFinder::AddFunction(const ProbedProcess& process, const symbols::MappedFile& file,
                                      const elf::ProbePlan& plan, AbiAllocatorEntry entry, AllocatorPlan& allocator) {
  const auto add = [&](const elf::ProbePoint& point, auto AllocatorPoint::* role, auto value) -> Result<> {
    const std::optional<uint64_t> address = process.AddressOf(file, point.file_offset);
    if (!address) return Fail("its code is not mapped from the file");
    allocator.points[*address].kind = point.kind;
    allocator.points[*address].*role = value;
    return {};
  };
  PROFD_TRY(add(plan.points.front(), &AllocatorPoint::entry, entry));
  if (entry == kAbiFree) return {};
  for (const elf::ProbePoint& point : finder_.ExitsFrom(file, plan.start)) {
    const bool returns = point.roles == kProbeReturn;
    if (returns || entry == kAbiCalloc)
      PROFD_TRY(add(point, &AllocatorPoint::exit, returns ? kAbiReturn : kAbiJumpOut));
  }
  return {};
}

}  // namespace profd::func
