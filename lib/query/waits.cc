#include "lib/query/waits.h"

#include <algorithm>
#include <atomic>
#include <boost/container_hash/hash.hpp>
#include <cctype>

#include "lib/query/wait_sites.h"
#include "profd/base/name_patterns.h"

namespace profd {
namespace {

bool IsUserCode(const Frame& frame) { return frame.kind != FrameKind::kKernel && frame.kind != FrameKind::kMarker; }

std::string InOneSpelling(std::string_view function) {
  std::string plain;
  for (const unsigned char letter : function) {
    if (letter != '_') plain += static_cast<char>(std::tolower(letter));
  }
  return plain;
}

bool RowMatches(const waits::Row& row, const Dictionary& names, const Frame& frame) {
  if ((row.place == waits::kKernelFrame) != (frame.kind == FrameKind::kKernel)) return false;
  if (row.compiled && frame.kind == FrameKind::kScript) return false;
  const std::string_view function = names[frame.function];
  return IsOneOf(names[frame.module], row.modules) ||
         (row.place == waits::kSite ? IsOneOf(InOneSpelling(function), row.functions)
                                    : IsOneOf(function, row.functions));
}

// A few frames are in nearly every wait, in every part of a long range, and matching them to the table is slow.
bool IsPlumbing(const Dictionary& names, const Frame& frame) {
  static std::array<std::atomic<uint64_t>, 4096> known;  // a hash of the frame, with the answer as its lowest bit
  if (frame.runtime) return true;
  size_t hash = frame.kind == FrameKind::kKernel ? 1 : 2;
  for (const StringId text : {frame.function, frame.module})
    boost::hash_combine(hash, std::hash<std::string_view>()(names[text]));
  std::atomic<uint64_t>& slot = known[hash / 2 % known.size()];
  if (const uint64_t entry = slot.load(std::memory_order_relaxed); entry / 2 == hash / 2) return entry % 2 != 0;
  const bool plumbing = std::ranges::any_of(
      waits::kSites, [&](const waits::Row& row) { return row.plumbing && RowMatches(row, names, frame); });
  slot.store(hash / 2 * 2 + (plumbing ? 1 : 0), std::memory_order_relaxed);
  return plumbing;
}

// They take and fill memory for their callers, in the C library or linked into a program.
constexpr std::string_view kAllocatorFunctions =
    "malloc calloc realloc mmap memset memcpy memmove __mem* _int_malloc sysmalloc operator*new* __gnu_cxx::* je_* "
    "_rjem_* tc_* tcmalloc::* mi_* _mi_* alloc::* __rust_* __rdl_*";
constexpr std::string_view kAllocatorModules = "libjemalloc* libtcmalloc* libmimalloc*";

template <typename Asks>
size_t InnermostThat(const Dictionary& names, StackId stack, Asks asks) {
  const std::span<const FrameId> frames = names[stack];
  const auto in_user_code = [&](FrameId id) { return IsUserCode(names[id]); };
  auto site =
      std::ranges::find_if(frames, [&](FrameId id) { return names[id].kind == FrameKind::kScript && asks(id); });
  if (site == frames.end())
    site = std::ranges::find_if(frames, [&](FrameId id) { return in_user_code(id) && asks(id); });
  // Since glibc 2.41, every call that can block ends in the same few functions.
  const auto names_the_call = [&](FrameId id) {
    return in_user_code(id) && !IsOneOf(names[names[id].function], "*syscall_cancel*");
  };
  if (site == frames.end()) site = std::ranges::find_if(frames, names_the_call);
  if (site == frames.end()) site = std::ranges::find_if(frames, asks);
  return site == frames.end() ? 0 : site - frames.begin();
}

}  // namespace

size_t WaitSite(const Dictionary& names, StackId stack) {
  return InnermostThat(names, stack, [&](FrameId id) { return !IsPlumbing(names, names[id]); });
}

size_t GrowthSite(const Dictionary& names, StackId stack) {
  const auto allocates = [&](FrameId id) {
    return IsOneOf(names[names[id].function], kAllocatorFunctions) ||
           IsOneOf(names[names[id].module], kAllocatorModules);
  };
  const size_t site =
      InnermostThat(names, stack, [&](FrameId id) { return !IsPlumbing(names, names[id]) && !allocates(id); });
  // In a collector's thread all is the runtime's own, and its function still says more than memcpy.
  const std::span<const FrameId> frames = names[stack];
  const auto caller = std::ranges::find_if_not(frames.subspan(site), allocates);
  return caller != frames.subspan(site).end() && IsUserCode(names[*caller]) ? &*caller - frames.data() : site;
}

const std::vector<uint16_t>& WaitJudge::RowsOf(const Frame& frame) {
  const auto [entry, added] = rows_.try_emplace({frame.function, frame.module, frame.kind});
  for (size_t row = 0; added && row < waits::kSites.size(); ++row) {
    if (RowMatches(waits::kSites[row], *names_, frame)) entry->second.push_back(row);
  }
  return entry->second;
}

WaitVerdict WaitJudge::Judge(StackId stack, WaitReason reason, Peer peer) {
  waits::Evidence evidence = reason == WaitReason::kIdleKernelThread ? waits::kForWork : waits::kNothing;
  int own_frames = 0;
  int depth = 0;  // of the site, below the code that starts a thread: a stripped program's _start is beyond that
  for (const FrameId id : (*names_)[stack]) {
    const Frame frame = (*names_)[id];
    const std::vector<uint16_t>& rows = RowsOf(frame);
    const bool plumbing =
        frame.runtime || std::ranges::any_of(rows, [](uint16_t row) { return waits::kSites[row].plumbing; });
    const bool is_site = IsUserCode(frame) && !plumbing && ++own_frames == 1;
    if (plumbing) depth = own_frames;
    for (const uint16_t index : rows) {
      const waits::Row& row = waits::kSites[index];
      if (!row.when.Has(reason) || (row.place == waits::kSite && (!is_site || evidence == waits::kInJob))) continue;
      if (row.of_client && peer != Peer::kClient) continue;
      // What the kernel's inner frames show is not undone by the general call around them.
      if (row.place != waits::kKernelFrame || evidence != waits::kForWork) evidence = row.evidence;
      if (evidence == waits::kInKernelLock) return {reason, Idle::kNo};
      if (row.reason != WaitReason::kNone) reason = row.reason;
      break;
    }
  }
  const bool at_top = depth == 1 && !names_->IsTruncated(stack);
  const bool for_work = evidence == waits::kForWork || (evidence == waits::kForWorkAtTop && at_top);
  if (!for_work && reason == WaitReason::kPoll && peer == Peer::kServer) reason = WaitReason::kNetwork;
  return {reason, for_work && !waits::kNeverIdle.Has(reason) ? Idle::kYes : Idle::kNo};
}

bool WaitJudge::IsIdle(const SampleKey& key) {
  if (key.type != SampleType::kBlocked) return false;
  return (key.idle == Idle::kUnjudged ? Judge(key.stack, key.reason).idle : key.idle) == Idle::kYes;
}

}  // namespace profd
