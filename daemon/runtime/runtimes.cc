#include "daemon/runtime/runtimes.h"

#include <map>

#include "daemon/runtime/detect.h"
#include "daemon/runtime/go/stack_switch.h"
#include "daemon/runtime/perf_map/jit_names.h"
#include "daemon/runtime/publisher.h"
#include "daemon/runtime/registry.h"

namespace profd::runtime {
namespace {

constexpr uint32_t kMarkerPosition = (1U << 31) - 1;
constexpr uint32_t kAttachedEdition = (1U << 31) - 1;  // perf maps count theirs from 1
constexpr size_t kMaxMarkers = 256;
constexpr size_t kMaxUnreadable = 32;
constexpr size_t kTrackedBytes = 768;
constexpr Duration kPublishInterval = std::chrono::seconds(1);

// A program that has a runtime, or that has generated code and has been searched for one.
struct Tracked {
  std::shared_ptr<process::RunningProgram> program;
  Module module;
  std::unique_ptr<Attachment> attachment;
  std::string problem;  // instead of an attachment
  MonoTime next_publication;

  bool detected() const { return module.exports != nullptr; }
};

Trailer TrailerOf(const unwind::UserSnapshot& snapshot) {
  constexpr size_t kHeadSize = offsetof(AbiTrailer, frames);
  const auto* head = reinterpret_cast<const AbiTrailer*>(snapshot.trailer.data());
  const std::span frames(reinterpret_cast<const AbiScriptFrame*>(snapshot.trailer.data() + kHeadSize),
                         (snapshot.trailer.size() - kHeadSize) / sizeof(AbiScriptFrame));
  const bool has_holder = head->holder.tid != 0;
  const size_t own = has_holder ? head->holder.first_frame : frames.size();
  const bool more_frames = (head->flags & kAbiMoreFrames) != 0;
  if (snapshot.of_holder) return {.frames = frames.subspan(own), .more_frames = more_frames};
  return {.frames = frames.first(own),
          .facts = {head->facts[0], head->facts[1], head->facts[2]},
          .more_frames = more_frames && !has_holder};
}

class Steppers final : public unwind::Stepper {
 public:
  Steppers(Attachment* attachment, const Trailer& trailer) : attachment_(attachment), trailer_(trailer) {}

  std::optional<bool> Step(unwind::WalkInProgress& walk, const unwind::Code& code, bool interrupted) override {
    if (const std::optional<bool> goes_on = go::StackSwitches().Step(walk, code, interrupted)) return goes_on;
    return attachment_ != nullptr ? attachment_->Step(walk, code, interrupted, trailer_) : std::nullopt;
  }

 private:
  Attachment* attachment_;
  const Trailer& trailer_;
};

class AllRuntimes final : public unwind::Runtimes, public Host {
 public:
  AllRuntimes(const Services& services, const Options& options, bool lines)
      : services_(services),
        lines_(lines),
        detector_(services.binaries, EnabledLanguages(options)),
        publisher_(lines),
        names_(services.memory.For(budget::Use::kScriptNames)),
        reads_(services.jobs),
        perf_maps_(services.jobs, services.memory.For(budget::Use::kJitNames),
                   [this](uint32_t site, std::string_view name) {
                     const unwind::RuntimeFrame frame{.function = std::string(name), .module = "[jit]"};
                     services_.answer(site, {&frame, 1});
                   }) {}

  void Connect(process::RuntimeCapture& capture) override { publisher_.Connect(capture); }
  void OnFunctionName(const AbiFunctionName& record) override {
    if (names_.Add(record)) publisher_.ResendNames();
  }
  void Prepare(const process::RunningProgram& program, const unwind::UserSnapshot& snapshot) override {
    perf_maps_.Prepare(program, snapshot.tid, snapshot.time);
  }
  void OnExit(process::ProgramId program, MonoTime time) override { perf_maps_.OnExit(program, time); }
  bool IsRuntime(symbols::BinaryId binary) const override { return detector_.LanguageOf(binary) != nullptr; }

  void Unwind(const std::shared_ptr<process::RunningProgram>& program, const unwind::UserSnapshot& snapshot,
              unwind::CodeSource& code, unwind::Walk& walk) override {
    Tracked* tracked = Find(program->id);
    Walk(tracked, snapshot, code, walk);
    if (tracked != nullptr && tracked->detected()) return;
    std::optional<Detected> detected = detector_.InWalk(*program, walk);
    const auto generated = [](const unwind::CodePoint& frame) { return frame.binary == symbols::BinaryId::kNone; };
    if (!detected && tracked == nullptr && program->complete() && std::ranges::any_of(walk.frames, generated)) {
      detected = detector_.InAllFiles(*program, code, walk);
      if (walk.cut != unwind::Cut::kWaiting) tracked_[program->id].program = program;
    }
    if (detected) Walk(&Attach(program, *detected), snapshot, code, walk);
  }

  bool Splice(process::ProgramId program, const unwind::UserSnapshot& snapshot, unwind::Walk& walk) override {
    Tracked* tracked = Find(program);
    if (tracked == nullptr || !tracked->detected()) return false;
    Finish(*tracked, snapshot, CheckedTrailer(*tracked, snapshot), walk);
    return true;
  }

  uint32_t Edition(const process::RunningProgram& program, const unwind::UserSnapshot& snapshot) override {
    return NamesGeneratedCode(program.id) ? kAttachedEdition : perf_maps_.Edition(program, snapshot.tid, snapshot.time);
  }

  void Ask(const process::RunningProgram& program, const unwind::CodePoint& point, uint32_t site,
           MonoTime time) override {
    if (!point.runtime) {
      if (!NamesGeneratedCode(program.id)) perf_maps_.Ask(program.id, point.offset, site, time);
    } else if (point.runtime->position == kMarkerPosition) {
      const unwind::RuntimeFrame frame{.function = markers_[point.offset], .kind = FrameKind::kMarker};
      services_.answer(site, {&frame, 1});
    } else if (const Tracked* tracked = Find(program.id); tracked != nullptr && tracked->attachment) {
      tracked->attachment->Ask(point, {site, ticket_series_, time});
    }
  }

  symbols::BinaryReport Explain(process::ProgramId program, bool script) const override {
    if (script || NamesGeneratedCode(program)) {
      return {.path = "[scripts]", .problem = "some functions were gone before their names could be read"};
    }
    return {.path = "[jit]",
            .problem = perf_maps_.Problem(program),
            .fix =
                "have the runtime write /tmp/perf-PID.map: node --perf-basic-prof; for Java, "
                "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit, or jcmd PID Compiler.perfmap while it runs"};
  }

  std::vector<BinaryGap> Gaps() const override { return unreadable_; }

  void Poll(MonoTime now) override {
    perf_maps_.Poll(now);
    if (now >= next_tidy_) Tidy(now);
    reads_.Flush();
  }
  bool Settled(MonoTime time) const override { return perf_maps_.Settled(time) && reads_.Settled(time); }
  void ForgetTickets() override {
    perf_maps_.ForgetTickets();
    ++ticket_series_;
  }
  size_t MemoryBytes() const override { return perf_maps_.MemoryBytes(); }

 private:
  bool lines() const override { return lines_; }
  const FunctionNames& names() const override { return names_; }
  TargetReads& reads() override { return reads_; }
  unwind::ThreadNames& thread_names() override { return services_.thread_names; }

  void Answer(const Ticket& ticket, std::span<const unwind::RuntimeFrame> frames) override {
    if (ticket.series == ticket_series_) services_.answer(ticket.site, frames);
  }

  unwind::CodePoint Marker(std::string_view text) override {
    auto found = std::ranges::find(markers_, text);
    if (found == markers_.end())
      found = markers_.size() < kMaxMarkers ? markers_.emplace(found, text) : markers_.begin();
    return {.offset = static_cast<uint64_t>(found - markers_.begin()), .runtime = {{kMarkerPosition, /*shared=*/true}}};
  }

  Tracked* Find(process::ProgramId program) {
    const auto found = tracked_.find(program);
    return found == tracked_.end() ? nullptr : &found->second;
  }

  bool NamesGeneratedCode(process::ProgramId program) const {
    const auto found = tracked_.find(program);
    return found != tracked_.end() && found->second.attachment && found->second.attachment->NamesGeneratedCode();
  }

  Tracked& Attach(const std::shared_ptr<process::RunningProgram>& program, const Detected& detected) {
    Tracked& tracked = tracked_[program->id] = {.program = program, .module = detected.module};
    Result<std::unique_ptr<Attachment>> attachment = detected.language->attach({*program, detected.module, *this});
    if (attachment) {
      tracked.attachment = *std::move(attachment);
    } else {
      tracked.problem = attachment.error().message;
    }
    return tracked;
  }

  // The snapshot's trailer, if BPF has captured it as this program needs. If not, tells BPF how to.
  Trailer CheckedTrailer(Tracked& tracked, const unwind::UserSnapshot& snapshot) {
    const CaptureLayout* layout = tracked.attachment ? tracked.attachment->Capture() : nullptr;
    if (layout == nullptr) return {};
    if (!snapshot.trailer.empty() &&
        reinterpret_cast<const AbiTrailer*>(snapshot.trailer.data())->layout == Publisher::IdOf(*layout)) {
      return TrailerOf(snapshot);
    }
    if (snapshot.time >= tracked.next_publication) {
      publisher_.Publish(*layout, tracked.module, snapshot.image);
      tracked.next_publication = MonoNow() + (snapshot.trailer.empty() ? Duration() : kPublishInterval);
    }
    return {};
  }

  void Walk(Tracked* tracked, const unwind::UserSnapshot& snapshot, unwind::CodeSource& code, unwind::Walk& walk) {
    const Trailer trailer = tracked != nullptr ? CheckedTrailer(*tracked, snapshot) : Trailer();
    Steppers steppers(tracked != nullptr ? tracked->attachment.get() : nullptr, trailer);
    if (snapshot.of_holder) {
      walk = {};
    } else {
      unwind::WalkStack(snapshot, code, walk, &steppers);
    }
    if (tracked != nullptr) Finish(*tracked, snapshot, trailer, walk);
  }

  void Finish(Tracked& tracked, const unwind::UserSnapshot& snapshot, const Trailer& trailer, unwind::Walk& walk) {
    if (tracked.attachment) tracked.attachment->Splice(snapshot, trailer, walk);
    const std::string_view problem = tracked.attachment ? tracked.attachment->Problem() : tracked.problem;
    if (!problem.empty() && walk.cut != unwind::Cut::kWaiting) NoteUnreadable(tracked.module, problem, walk);
  }

  // The stack itself says so, as only that reaches history and recordings.
  void NoteUnreadable(const Module& module, std::string_view problem, unwind::Walk& walk) {
    const auto outermost =
        std::ranges::find(walk.frames.rbegin(), walk.frames.rend(), module.binary, &unwind::CodePoint::binary);
    if (outermost == walk.frames.rend()) return;
    walk.frames.insert(outermost.base() - 1, Marker(fmt::format("{}{}]", kNoScriptFramesPrefix, problem)));
    const size_t split = std::min(problem.find("; "), problem.size());
    BinaryGap gap{.path = services_.binaries.Report(module.binary).path,
                  .problem = std::string(problem.substr(0, split)),
                  .fix = std::string(problem.substr(std::min(split + 2, problem.size())))};
    auto same = std::ranges::find(unreadable_, gap.path, &BinaryGap::path);
    if (same == unreadable_.end() && unreadable_.size() == kMaxUnreadable) return;
    if (same == unreadable_.end()) same = unreadable_.insert(same, std::move(gap));
    ++same->unnamed_stacks;
  }

  // A program goes when nothing else holds it. When memory is short, the largest attachments shrink.
  void Tidy(MonoTime now) {
    next_tidy_ = now + std::chrono::seconds(1);
    std::vector<std::pair<size_t, Attachment*>> sizes;
    size_t bytes = 0;
    std::erase_if(tracked_, [&](const auto& entry) {
      const Tracked& tracked = entry.second;
      const bool gone = tracked.program.use_count() == 1;
      if (gone) reads_.Cancel(entry.first);
      if (gone || !tracked.attachment) return gone;
      bytes += kTrackedBytes + sizes.emplace_back(tracked.attachment->MemoryBytes(), tracked.attachment.get()).first;
      return false;
    });
    std::ranges::sort(sizes, std::greater());
    for (const auto& [size, attachment] : sizes) {
      if (bytes <= services_.memory.For(budget::Use::kRuntimes)) break;
      attachment->Shrink();
      bytes -= size;
    }
  }

  Services services_;
  bool lines_;
  Detector detector_;
  Publisher publisher_;
  FunctionNames names_;
  TargetReads reads_;
  perf_map::JitNames perf_maps_;
  std::map<process::ProgramId, Tracked> tracked_;
  std::vector<std::string> markers_{"[runtime]"};
  std::vector<BinaryGap> unreadable_;
  uint32_t ticket_series_ = 0;
  MonoTime next_tidy_;
};

}  // namespace

unwind::Runtimes::Factory MakeRuntimes(const Options& options, bool lines) {
  return [=](const unwind::Runtimes::Services& services) {
    return std::make_unique<AllRuntimes>(services, options, lines);
  };
}

}  // namespace profd::runtime
