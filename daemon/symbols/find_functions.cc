#include "daemon/symbols/find_functions.h"

#include <poll.h>

#include "daemon/symbols/flaw.h"

namespace profd::symbols {
namespace {

constexpr Duration kLongestOpening = std::chrono::seconds(10);

}  // namespace

FunctionFinder::FunctionFinder(std::string_view glob) : glob_(glob.substr(0, kKiB)), pool_({}, jobs_, wakeups_) {
  wakeups_.Watch(jobs_.fd());
  wakeups_.SetTicking(true);
}

void FunctionFinder::Wait() {
  pollfd source{.fd = wakeups_.fd(), .events = POLLIN};
  poll(&source, 1, Wakeups::kTick / std::chrono::milliseconds(1));
  wakeups_.Take();
  jobs_.Poll();
}

FunctionFinder::File& FunctionFinder::Open(const MappedFile& mapped) {
  const auto [entry, added] = files_.try_emplace({mapped.device, mapped.inode, std::string(mapped.path)});
  File& file = entry->second;
  if (!added) return file;
  file.id = static_cast<BinaryId>(files_.size());
  file.path = mapped.path;

  const auto held = std::make_shared<std::optional<Result<HeldFile>>>();
  jobs_.Submit(mapped.device, [held, origin = FileOrigin(mapped)]() -> BlockingJobs::Completion {
    auto opened =
        std::make_shared<Result<HeldFile>>(origin.mapping.pid == 0 ? HoldPath(origin.path) : HoldMappedFile(origin));
    return [held, opened] { *held = std::move(*opened); };
  });
  for (const MonoTime deadline = MonoNow() + kLongestOpening; !*held && MonoNow() < deadline;) Wait();
  Result<HeldFile> opened =
      std::move(*held).value_or(Fail("{}", ExplainFlaw(reader::Flaw::kHung, file.path, "").problem));
  if (opened) file.held = std::make_shared<const HeldFile>(std::move(*opened));
  file.matches =
      opened ? Ask(file, {.kind = reader::Request::Kind::kFunctions, .text = glob_}) : Failure(opened.error());
  return file;
}

Result<elf::FunctionMatches> FunctionFinder::Ask(const File& file, reader::Request request) {
  pool_.Ask(file.id, file.held, "", std::move(request));
  for (;; Wait()) {
    std::vector<ReaderPool::Outcome> outcomes = pool_.Poll(MonoNow());
    if (outcomes.empty()) continue;
    reader::Reply& reply = outcomes.front().reply;
    if (reader::IsFatal(reply.flaw)) return Fail("{}", ExplainFlaw(reply.flaw, file.path, "").problem);
    return std::move(reply.matches);
  }
}

std::vector<std::string> FunctionFinder::InlinedInto(const MappedFile& file) {
  const File& known = Open(file);
  if (!known.matches) return {};
  // A runtime's own tables have told already.
  const bool told = std::ranges::any_of(known.matches->functions, &elf::FunctionMatch::managed);
  if (told || !known.matches->inlined_into.empty()) return known.matches->inlined_into;
  const auto found = Ask(known, {.kind = reader::Request::Kind::kInlinedInto, .text = glob_});
  return found ? found->inlined_into : std::vector<std::string>{};
}

Result<elf::FunctionMatches> FunctionFinder::Find(const MappedFile& file, std::string_view glob) {
  const File& known = Open(file);
  PROFD_TRY(known.matches);
  return Ask(known, {.kind = reader::Request::Kind::kFunctions, .text = std::string(glob)});
}

std::vector<elf::ProbePoint> FunctionFinder::AskForPoints(const MappedFile& file, reader::Request::Kind kind,
                                                          uint64_t file_offset) {
  const File& known = Open(file);
  if (!known.matches) return {};
  const auto found = Ask(known, {.kind = kind, .positions = {file_offset}});
  return found && !found->functions.empty() ? found->functions[0].plans[0].points : std::vector<elf::ProbePoint>{};
}

std::vector<elf::ProbePoint> FunctionFinder::ExitsFrom(const MappedFile& file, uint64_t file_offset) {
  return AskForPoints(file, reader::Request::Kind::kExits, file_offset);
}

std::optional<elf::ProbePoint> FunctionFinder::PointAt(const MappedFile& file, uint64_t file_offset) {
  const std::vector<elf::ProbePoint> points = AskForPoints(file, reader::Request::Kind::kProbePoint, file_offset);
  return points.empty() ? std::nullopt : std::optional(points[0]);
}

}  // namespace profd::symbols
