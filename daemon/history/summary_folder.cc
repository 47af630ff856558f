#include "daemon/history/summary_folder.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <filesystem>
#include <ranges>

namespace profd::history {
namespace {

using store::Block;

// Raise it when a change alters a summary, or the rows that a sample is counted in. A new version of profd does too.
constexpr int kSummaryRevision = 1;
// Less is decoded in a millisecond or two.
constexpr size_t kLeastRunBytes = 32 * kKiB;
constexpr size_t kLargestSummary = 64 * kMiB;

size_t Fingerprint(std::span<const Block> blocks) {
  size_t hash = kSummaryRevision;
  boost::hash_combine(hash, std::string_view(PROFD_VERSION));
  for (const Block& block : blocks) {
    for (const int64_t number : {block.id, block.last_window, int64_t{block.level}, int64_t{block.old ? 1 : 0},
                                 block.range.end.time_since_epoch().count(), static_cast<int64_t>(block.file.size)})
      boost::hash_combine(hash, number);
  }
  return hash;
}

size_t BytesOf(std::span<const Block> blocks) {
  size_t bytes = 0;
  for (const Block& block : blocks) bytes += block.file.size;
  return bytes;
}

bool MatchesAll(const store::WindowFilter& filter, const Block& block) {
  return filter.range.start <= block.range.start && block.range.end <= filter.range.end &&
         (block.last_window < filter.skip_from || block.id >= filter.skip_until);
}

// None if a block is damaged, which reading it will report.
std::optional<std::vector<TimeRange>> WindowsOf(std::span<const Block> blocks) {
  std::vector<TimeRange> ranges;
  for (const Block& block : blocks) {
    const auto [records, damage] = block.file.List(block.id);
    if (damage) return std::nullopt;
    for (const store::Record& record : records) ranges.push_back(record.head.activity.range);
  }
  return ranges;
}

bool IsWithin(std::span<const Block> inner, std::span<const Block> outer) {
  return outer.begin() <= inner.begin() && inner.end() <= outer.end();
}

}  // namespace

std::vector<SummaryFolder::Run> SummaryFolder::RunsOf(std::span<const Block> blocks) {
  std::vector<Run> runs;
  const auto add = [&](std::span<const Block> run) {
    if (BytesOf(run) < kLeastRunBytes || std::ranges::any_of(run, [](const Block& one) { return one.old != nullptr; }))
      return;
    runs.push_back({run, fmt::format("{}-{:016x}", run.front().id, Fingerprint(run))});
  };
  while (!blocks.empty()) {
    const Block& first = blocks.front();
    const auto end = std::ranges::find_if(blocks, [&](const Block& block) {
      return block.level != first.level ||
             !store::InSamePeriod(first.range.start, block.range.start, store::kLevels[first.level].block);
    });
    const std::span period(blocks.begin(), end);
    blocks = blocks.subspan(period.size());
    if (!blocks.empty()) add(period);
    if (first.level != 0 || period.size() == 1) continue;
    // The last block of all may yet grow.
    for (size_t i = 0; i + (blocks.empty() ? 1 : 0) < period.size(); ++i) add(period.subspan(i, 1));
  }
  return runs;
}

Result<> SummaryFolder::Read(store::Store& store, const store::WindowFilter& filter, const SummaryNeed& need,
                             const ReadBlocks& read_blocks, const TakeSummary& take) const {
  const std::vector<Block> blocks = store.table().Blocks();
  std::vector<Run> runs = RunsOf(blocks);
  std::erase_if(runs,
                [&](const Run& run) { return !std::ranges::all_of(run.blocks, std::bind_front(MatchesAll, filter)); });
  return Walk(blocks, runs, need, read_blocks, take);
}

Result<> SummaryFolder::Walk(std::span<const Block> blocks, std::span<const Run> runs, const SummaryNeed& need,
                             const ReadBlocks& read_blocks, const TakeSummary& take) const {
  for (const Run& run : runs) {
    std::optional<Summary> summary = IsWithin(run.blocks, blocks) ? Load(run, need) : std::nullopt;
    const auto windows = summary ? WindowsOf(run.blocks) : std::nullopt;
    if (!windows) continue;
    PROFD_TRY(read_blocks({blocks.begin(), run.blocks.begin()}));
    PROFD_TRY(take(std::move(*summary), *windows));
    blocks = {run.blocks.end(), blocks.end()};
  }
  return read_blocks(blocks);
}

std::optional<Summary> SummaryFolder::Load(const Run& run, const SummaryNeed& need) const {
  const std::string path = path_ + "/" + run.name;
  UniqueFd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file) return std::nullopt;
  const size_t size = std::min(store::SizeOf(file), kLargestSummary);
  const store::BlockFile whole{.file = std::make_shared<UniqueFd>(std::move(file)), .size = size};
  std::optional<Summary> summary = Summary::Read(whole.Read(0, size).value_or(""), run.name, need);
  if (!summary && unlink(path.c_str()) == 0) met_damage_ = true;
  return summary;
}

bool SummaryFolder::Update(store::Store& store, size_t memory) {
  const std::vector<Block> blocks = store.table().Blocks();
  const size_t room = store.SpareRoom();
  size_t state = Fingerprint(std::span(blocks).first(blocks.empty() ? 0 : blocks.size() - 1));
  if (!blocks.empty()) boost::hash_combine(state, blocks.back().id);
  if (met_damage_.exchange(false) || bytes_ > room) finished_ = 0;
  if (state == finished_) return false;

  const std::vector<Run> runs = RunsOf(blocks);
  const std::set<std::string> present = Prune(runs, room);
  if (memory == 0) return false;
  // From the end, so that a period is made from the summaries of its blocks.
  for (const Run& run : std::views::reverse(runs)) {
    if (present.contains(run.name) || given_up_.contains(run.name)) continue;
    if (bytes_ + BytesOf(run.blocks) > room) continue;
    if (!Make(store, run, runs, memory, room)) given_up_.insert(run.name);
    return true;
  }
  finished_ = state;
  return false;
}

// Gives those that stay, which are the newest.
std::set<std::string> SummaryFolder::Prune(std::span<const Run> runs, size_t room) {
  std::set<std::string> kept;
  bytes_ = 0;
  for (const Run& run : std::views::reverse(runs)) {
    struct stat status{};
    if (stat((path_ + "/" + run.name).c_str(), &status) != 0) continue;
    const size_t size = store::RoomOnDisk(status.st_size);
    if (bytes_ + size > room) continue;
    bytes_ += size;
    kept.insert(run.name);
  }
  std::error_code error;
  for (std::filesystem::directory_iterator entry(path_, error), end; entry != end; entry.increment(error)) {
    if (!kept.contains(entry->path().filename())) unlink(entry->path().c_str());
  }
  std::erase_if(given_up_, [&](const std::string& name) { return std::ranges::count(runs, name, &Run::name) == 0; });
  return kept;
}

Result<> SummaryFolder::Make(store::Store& store, const Run& run, std::span<const Run> runs, size_t memory,
                             size_t room) {
  SummaryBuilder builder(memory, MostRows(memory));
  const auto read_blocks = [&](std::span<const Block> blocks) -> Result<> {
    const auto read = [&](bool with_stacks, const store::Store::Visit& visit) {
      return store.Read(blocks, {.events = {}, .stacks = with_stacks}, visit, nullptr, std::launch::deferred);
    };
    PROFD_TRY(read(false, [&](Profile sums, auto) { return builder.AddSums(std::move(sums)); }));
    return read(true, [&](Profile block, auto) { return builder.AddStacks(std::move(block)); });
  };
  PROFD_TRY(Walk(run.blocks, runs, SummaryNeed::All(), read_blocks,
                 [&](Summary summary, auto) { return builder.Add(std::move(summary)); }));
  if (store.table().HasDamage()) return Fail("a block is damaged");
  const std::string bytes = builder.Finish(run.name);
  if (bytes.size() > kLargestSummary || bytes_ + store::RoomOnDisk(bytes.size()) > room) return Fail("it has no room");

  // A draft that is left goes with the next pruning.
  mkdir(path_.c_str(), 0700);
  const std::string draft = path_ + "/draft";
  const UniqueFd file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file) return FailErrno(draft);
  PROFD_TRY(WriteAll(file.get(), draft, bytes));
  if (rename(draft.c_str(), (path_ + "/" + run.name).c_str()) != 0) return FailErrno(draft);
  bytes_ += store::RoomOnDisk(bytes.size());
  return {};
}

}  // namespace profd::history
