#include "daemon/unwind/sites.h"

#include <algorithm>

namespace profd::unwind {

void Sites::Name(uint32_t ticket, std::span<const RuntimeFrame> frames) {
  std::vector<FrameId> ids;
  for (const RuntimeFrame& frame : frames) {
    ids.push_back(
        names_.Intern(Frame{.function = names_.Intern(frame.function),
                            .module = names_.Intern(frame.module),
                            .file = names_.Intern(frame.file),
                            .line = frame.line,
                            .kind = frame.kind,
                            .inlined = frame.inlined,
                            .runtime = frame.runtime || frame.kind == FrameKind::kUser,  // built into the language
                            .start_line = frame.start_line}));
  }
  if (!ids.empty()) Keep(SiteId{ticket}, ids, kFinal);
}

void Sites::Keep(SiteId id, std::span<const FrameId> frames, uint64_t good_until_poll) {
  Site& site = sites_[Index(id)];
  site.good_until_poll = good_until_poll;
  if (std::ranges::equal(frames, Kept(site))) return;
  site.first_frame = frames_.size();
  site.frame_count = frames.size();
  frames_.insert(frames_.end(), frames.begin(), frames.end());
}

// An unnamed frame is not final, as a slow file may still give it a name.
bool Sites::Ask(SiteId id) {
  const auto answer = binaries_.FramesAt(symbols::BinaryId{key(id).owner}, key(id).offset);
  // Cached steps never touch their file. Without this one, the next stack that comes by offers it again.
  if (answer.wants_mapping) ids_.at(key(id)).step = {};
  const std::span<const FrameId> kept = Kept(sites_[Index(id)]);
  std::span<const FrameId> frames = answer.placeholder && !kept.empty() ? kept : answer.value;
  std::vector<FrameId> of_runtime;
  if (runtimes_.IsRuntime(symbols::BinaryId{key(id).owner})) {
    for (const FrameId each : frames) {
      Frame frame = names_[each];
      frame.runtime = true;
      of_runtime.push_back(names_.Intern(frame));
    }
    frames = of_runtime;
  }
  Keep(id, frames, answer.pending || answer.provisional || names_[frames.back()].unnamed ? polls_ : kFinal);
  return answer.pending;
}

std::pair<Sites::Known&, bool> Sites::FindOrAdd(const Key& key, MonoTime time) {
  const auto [entry, added] = ids_.try_emplace(key, Known{.site = static_cast<SiteId>(sites_.size())});
  if (!added) return {entry->second, false};
  const SiteId id = entry->second.site;
  sites_.push_back({.key = key});
  if (!key.generated() && Ask(id)) awaited_.push_back({id, time});
  return {entry->second, true};
}

void Sites::Intern(std::span<const CodePoint> points, const process::RunningProgram& program,
                   const UserSnapshot& snapshot, std::vector<SiteId>& sites) {
  sites.clear();
  uint32_t edition = 0;
  for (const CodePoint& point : points) {
    Key key = Key::Of(point);
    if (point.runtime) {
      key = {.offset = point.offset,
             .owner = point.runtime->shared ? 0 : static_cast<uint32_t>(program.id),
             .edition = kScriptBit | point.runtime->position};
    } else if (point.binary == symbols::BinaryId::kNone) {
      if (edition == 0) edition = runtimes_.Edition(program, snapshot);
      key = {.offset = point.offset, .owner = static_cast<uint32_t>(program.id), .edition = edition};
    }
    const auto [known, added] = FindOrAdd(key, snapshot.time);
    sites.push_back(known.site);
    if (added && key.generated()) runtimes_.Ask(program, point, Index(known.site), snapshot.time);
  }
}

const Sites::Known* Sites::Learn(uint64_t address, ProgramCode& code, MonoTime time) {
  const Code found = code.At(address);
  const PlainStep step = PlainStep::Of(found.rule);
  if (step.kind == PlainStep::Kind::kNotPlain) return nullptr;
  Known& known = FindOrAdd(Key::Of(found.point), time).first;
  if (known.step.kind == PlainStep::Kind::kNotPlain) known.of_runtime = runtimes_.IsRuntime(found.point.binary);
  known.step = step;
  return &known;
}

bool Sites::InternPlainStack(const UserSnapshot& snapshot, ProgramCode& code, std::vector<SiteId>& sites) {
  sites.clear();
  stack_pointers_.clear();
  through_runtime_ = false;
  return WalkPlainStack(snapshot, [&](uint64_t address, uint64_t sp) {
    // The leaf's rule is always asked for, which shows that its file is in use and keeps it open.
    const auto found = sites.empty() ? ids_.end() : ids_.find(Key::Of(code.PointAt(address)));
    const bool cached = found != ids_.end() && found->second.step.kind != PlainStep::Kind::kNotPlain;
    const Known* known = cached ? &found->second : Learn(address, code, snapshot.time);
    if (known == nullptr) return PlainStep();
    sites.push_back(known->site);
    stack_pointers_.push_back(sp);
    through_runtime_ |= known->of_runtime;
    return known->step;
  });
}

bool Sites::WalkThroughRuntime(std::span<const SiteId> sites, Walk& walk) const {
  if (!through_runtime_) return false;
  walk.frames.clear();
  for (size_t i = 0; i < sites.size(); ++i) {
    walk.frames.push_back({symbols::BinaryId{key(sites[i]).owner}, key(sites[i]).offset, stack_pointers_[i]});
  }
  walk.cut = Cut::kNone;
  walk.stack_pointer = stack_pointers_.back();
  return true;
}

std::span<const FrameId> Sites::Frames(SiteId id) {
  const Site& site = sites_[Index(id)];
  if (site.good_until_poll >= polls_) return Kept(site);
  if (!site.key.generated()) {
    Ask(id);
    return Kept(site);
  }
  // Its address would be its only name, and addresses never leave the daemon.
  const bool script = site.key.script();
  FrameId& unnamed = unnamed_[script ? 1 : 0];
  if (unnamed == FrameId::kNone) {
    unnamed =
        names_.Intern(Frame{.function = names_.Intern(script ? "[unnamed script function]" : "[unnamed JIT code]"),
                            .module = names_.Intern(script ? "[scripts]" : "[jit]"),
                            .kind = script ? FrameKind::kScript : FrameKind::kJit,
                            .unnamed = true});
  }
  return {&unnamed, 1};
}

bool Sites::LacksName(SiteId id, bool has_script_frames) {
  return std::ranges::any_of(Frames(id), [&](FrameId each) {
    const Frame frame = names_[each];
    return frame.unnamed && !(frame.runtime && has_script_frames);
  });
}

bool Sites::HasScriptFrames(std::span<const SiteId> stack) {
  return std::ranges::any_of(
      stack, [&](SiteId id) { return key(id).script() && names_[Frames(id).back()].kind == FrameKind::kScript; });
}

void Sites::Poll(MonoTime now) {
  ++polls_;
  std::erase_if(awaited_, [&](const Awaited& each) { return !Ask(each.site); });
  runtimes_.Poll(now);
}

bool Sites::Settled(MonoTime time) const {
  return std::ranges::none_of(awaited_, [&](const Awaited& each) { return each.time <= time; }) &&
         runtimes_.Settled(time);
}

size_t Sites::MemoryBytes() const {
  return ids_.bucket_count() * sizeof(decltype(ids_)::value_type) + sites_.capacity() * sizeof(Site) +
         frames_.capacity() * sizeof(FrameId) + awaited_.capacity() * sizeof(Awaited) + runtimes_.MemoryBytes();
}

void Sites::Clear() {
  ids_ = decltype(ids_)();
  sites_ = std::vector<Site>(1);
  frames_ = std::vector<FrameId>();
  awaited_ = std::vector<Awaited>();
  unnamed_ = {};
  runtimes_.ForgetTickets();
}

}  // namespace profd::unwind
