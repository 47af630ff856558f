#include "daemon/store/block.h"
#include "daemon/store/compression.h"
#include "profd/base/file.h"
#include "profd/flame/trace.h"
#include "profd/format/folded.h"
#include "profd/format/gzip.h"
#include "profd/format/pprof.h"
#include "profd/why/stalls.h"
#include "profd/why/why.h"
#include "tests/fuzz/target.h"

namespace profd::fuzz {
namespace {

Profile SomeProfile() {
  Profile profile = std::move(ReadFolded("main;work_[i];schedule_[k] 3\nmain;other_[j] 2\n").value());
  const WallTime start(std::chrono::seconds(1'800'000'000));
  const TimeRange range{start, start + std::chrono::seconds(10)};
  profile.info = {.period = 1000, .range = range, .observed = std::chrono::seconds(9), .gaps = {range}, .cpus = 2};
  Dictionary& names = profile.names;
  const StringId text = names.Intern("text");
  const TaskId task =
      names.Intern(Task{.pid = 7, .tid = 8, .process = text, .thread = text, .cgroup = text, .unit = text});
  const FrameId frame = names.Intern(Frame{.function = text, .module = text, .file = text, .line = 3});
  profile.Add({.task = task,
               .stack = names.InternStack({&frame, 1}),
               .type = SampleType::kBlocked,
               .reason = WaitReason::kLock,
               .cause_kind = CauseKind::kProcess,
               .cpu = 1,
               .owner = text,
               .cause = task,
               .waker = task,
               .waker_stack = profile.samples()[0].key.stack},
              {1, 5000});
  profile.AddThread(task, {.cpu = Duration(5), .migrations = 2, .counters = {{"faults", 4}}});
  const SampleKey wait = profile.samples().back().key;
  for (const EventKind kind : {EventKind::kSample, EventKind::kWait, EventKind::kStall, EventKind::kDetail,
                               EventKind::kStart, EventKind::kEnd, EventKind::kStallsDropped}) {
    profile.events.Add({start, std::chrono::seconds(1), 11, 0, kind}, wait);
  }
  return profile;
}

void WriteBack(const Profile& profile) {
  const std::string folded = WriteFolded(profile, {.threads = true, .lines = true, .wakers = true});
  Require(folded.empty() || folded.back() == '\n', "folded output is whole lines");
  WritePprof(profile, {.gzip = false});
}

void Pprof(std::string_view input) {
  const Result<Profile> profile = ReadPprof(input);
  if (!profile) return;
  WriteBack(*profile);
  WriteTrace(*profile, {});
  const FetchProfile fetch = [&](const ProfileQuery& query) { return Select(*profile, query.selection); };
  if (const Result<Stalls> stalls = FindStalls(fetch, {})) StallsToJson(*stalls);
  if (const Result<Why> why = Diagnose(fetch, {})) WhyToJson(*why, {});
}

void FoldedStacks(std::string_view input) {
  if (const Result<Profile> profile = ReadFolded(input)) WriteBack(*profile);
}

void Compressed(std::string_view input) {
  if (const auto bytes = Gunzip(input, 64 * kKiB)) Require(bytes->size() <= 64 * kKiB, "gunzip keeps to its limit");
  Require(Gunzip(Gzip(input), input.size()).value() == input, "gzip survives the round trip");
  Require(store::DecompressBlob(store::CompressBlob(input)).value() == input, "zstd survives the round trip");
  [[maybe_unused]] const auto blob = store::DecompressBlob(input);
}

// A real window with a few bytes changed gets further than any made from nothing. The input lists the changes.
void StoreBlock(std::string_view input) {
  static const store::EncodedWindow kWindow = [] {
    Profile profile = SomeProfile();
    profile.info.ids_dropped = true;
    profile.info.grain = {10, 20, 30};
    return store::BlockWriter().Encode(profile);
  }();
  store::EncodedWindow window = kWindow;
  for (; input.size() >= 4; input.remove_prefix(4)) {
    std::string& part = (input[0] & 1) != 0 ? window.amounts : (input[0] & 8) != 0 ? window.stacks : window.names;
    const size_t at = (static_cast<uint8_t>(input[1]) * 256U + static_cast<uint8_t>(input[2])) % (part.size() + 1);
    part.replace(at, (input[0] & 2) == 0 ? 1 : 0, (input[0] & 4) == 0 ? 1 : 0, input[3]);
  }
  for (const int version : {1, store::kStoreVersion}) {
    store::BlockReader reader(version, input.size() % 2 == 0);
    const Result<store::DecodedWindow> decoded = reader.Read(window);
    if (!decoded) continue;
    for (const Reduction& reduction : {Reduction(), {Loss::kIds, Loss::kThreadIds, {7}, {}, {4, 4, 10'000}}}) {
      Profile sum;
      reader.AddToSum(*decoded);
      reader.MoveSumTo(sum, reduction);
      WriteBack(sum);
    }
  }
}

const bool kProfiles = Register("pprof", Pprof, [] { return WritePprof(SomeProfile(), {.gzip = false}); }) &&
                       Register("folded", FoldedStacks) &&
                       Register("compressed", Compressed, [] { return Gzip("some text"); }) &&
                       Register("store_block", StoreBlock);

}  // namespace
}  // namespace profd::fuzz
