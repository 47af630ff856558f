#include "daemon/unwind/sites.h"

#include <algorithm>

namespace profd {

Sites::Sites(Binaries& binaries, Dictionary& names, Background& background, size_t jit_memory_limit)
    : binaries_(binaries),
      names_(names),
      jit_(background, jit_memory_limit, [this](uint32_t ticket, std::string_view name) {
        const FrameId frame = JitFrame(name, /*unnamed=*/false);
        Keep(SiteId{ticket}, {&frame, 1});
      }) {}

FrameId Sites::JitFrame(std::string_view name, bool unnamed) {
  return names_.Intern(Frame{
      .function = names_.Intern(name), .module = names_.Intern("[jit]"), .kind = FrameKind::kJit, .unnamed = unnamed});
}

void Sites::Keep(SiteId id, std::span<const FrameId> frames) {
  sites_[Index(id)].first_frame = frames_.size();
  sites_[Index(id)].frame_count = frames.size();
  frames_.insert(frames_.end(), frames.begin(), frames.end());
}

// An unnamed frame is not kept, as a slow file may still give it a name.
Lookup<std::span<const FrameId>> Sites::Ask(SiteId id) {
  const auto answer = binaries_.FramesAt(BinaryId{key(id).owner}, key(id).offset);
  if (!answer.pending && !names_[answer.value.back()].unnamed) Keep(id, answer.value);
  return answer;
}

void Sites::Intern(std::span<const CodePoint> points, const Program& program, const UserSnapshot& snapshot,
                   std::vector<SiteId>& sites) {
  sites.clear();
  uint32_t edition = 0;
  for (const CodePoint& point : points) {
    Key key{.offset = point.offset, .owner = static_cast<uint32_t>(point.binary)};
    if (point.binary == BinaryId::kNone) {
      if (edition == 0) edition = jit_.Edition(program, snapshot.tid, snapshot.time);
      key = {.offset = point.offset, .owner = static_cast<uint32_t>(program.id), .edition = edition};
    }
    const auto [entry, added] = ids_.try_emplace(key, static_cast<SiteId>(sites_.size()));
    const SiteId id = sites.emplace_back(entry->second);
    if (!added) continue;
    sites_.push_back({.key = key});
    if (key.generated()) {
      jit_.Ask(program.id, key.offset, Index(id), snapshot.time);
    } else if (Ask(id).pending) {
      awaited_.push_back({id, snapshot.time});
    }
  }
}

std::span<const FrameId> Sites::Frames(SiteId id) {
  const Site& site = sites_[Index(id)];
  if (site.frame_count > 0) return std::span(frames_).subspan(site.first_frame, site.frame_count);
  if (!site.key.generated()) return Ask(id).value;
  // Its address would be its only name, and addresses never leave the daemon.
  if (unnamed_jit_ == FrameId::kNone) unnamed_jit_ = JitFrame("[unnamed JIT code]", /*unnamed=*/true);
  return {&unnamed_jit_, 1};
}

void Sites::Poll(MonoTime now) {
  std::erase_if(awaited_, [&](const Awaited& each) {
    return sites_[Index(each.site)].frame_count > 0 || !Ask(each.site).pending;
  });
  jit_.Poll(now);
}

bool Sites::Settled(MonoTime time) const {
  return std::ranges::none_of(awaited_, [&](const Awaited& each) { return each.time <= time; }) && jit_.Settled(time);
}

size_t Sites::MemoryBytes() const {
  return ids_.bucket_count() * sizeof(decltype(ids_)::value_type) + sites_.capacity() * sizeof(Site) +
         frames_.capacity() * sizeof(FrameId) + awaited_.capacity() * sizeof(Awaited) + jit_.MemoryBytes();
}

void Sites::Clear() {
  ids_ = decltype(ids_)();
  sites_ = std::vector<Site>(1);
  frames_ = std::vector<FrameId>();
  awaited_ = std::vector<Awaited>();
  unnamed_jit_ = FrameId::kNone;
  jit_.ForgetTickets();
}

}  // namespace profd
