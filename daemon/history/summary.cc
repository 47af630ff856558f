#include "daemon/history/summary.h"

#include <algorithm>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "daemon/store/block.h"
#include "daemon/store/compression.h"
#include "profd/profile/long_waits.h"

namespace profd::history {
namespace {

constexpr auto kTabledTypes = std::to_array<std::pair<SampleType, TypeChoice>>({
    {SampleType::kCpu, TypeChoice::kCpu},  // and events
    {SampleType::kRunnable, TypeChoice::kRunnable},
    {SampleType::kBlocked, TypeChoice::kBlocked},
});
constexpr std::pair kWakersTable{By("waker"), SampleType::kBlocked};

// A file is a protobuf message, with a field for each part. The tables follow these.
enum PartTag : uint8_t { kSumsPart = 1, kInfoPart, kOpenWaitsPart, kFirstTablePart };

uint32_t TagOf(std::pair<GroupKey, SampleType> table) {
  return kFirstTablePart + Index(table.first) * kSampleTypes.size() + Index(table.second);
}

// A part is a zstd frame, and says under that checksum what it is.
std::string Heading(std::string_view name, uint32_t tag) { return fmt::format("{} {}\n", name, tag); }

// Throws if it is damaged.
std::string PartOf(std::string_view file, std::string_view name, uint32_t tag) {
  protozero::pbf_reader message(file.data(), file.size());
  if (!message.next(tag, protozero::pbf_wire_type::length_delimited)) throw std::out_of_range("no such part");
  const protozero::data_view frame = message.get_view();
  std::string part = store::DecompressBlob({frame.data(), frame.size()}).value();
  const std::string heading = Heading(name, tag);
  if (!part.starts_with(heading)) throw std::out_of_range("another part");
  return std::move(part.erase(0, heading.size()));
}

// Those that a question without stacks can depend on.
SampleKey LabelsOfSums(const SampleKey& key) {
  return {.task = key.task,
          .type = key.type,
          .reason = key.reason,
          .idle = key.idle,
          .basis = key.basis,
          .quota = key.quota,
          .waker = key.reason == WaitReason::kUnknown ? key.waker : TaskId::kNone};  // with one, it borrows no reason
}

// As a block of one window.
std::string ProfileToPart(const Profile& profile) {
  const store::EncodedWindow window = store::BlockWriter().Encode(profile);
  std::string part;
  protozero::pbf_writer message(part);
  for (const std::string* one : {&window.stacks, &window.names, &window.amounts}) message.add_bytes(1, *one);
  return part;
}

Profile PartToProfile(const std::string& part) {
  store::EncodedWindow window;
  protozero::pbf_reader message(part);
  for (std::string* one : {&window.stacks, &window.names, &window.amounts}) {
    if (message.next(1, protozero::pbf_wire_type::length_delimited)) *one = message.get_bytes();
  }
  store::BlockReader reader;
  Profile profile;
  {
    const store::DecodedWindow decoded = reader.Read(window).value();
    reader.AddToSum(decoded);
    profile.Reserve(decoded.keys.size(), decoded.threads.size());
  }
  reader.MoveSumTo(profile);
  return profile;
}

}  // namespace

bool MayBeClaimed(const SampleKey& key) {
  return key.type == SampleType::kBlocked && key.waker == TaskId::kNone && key.basis == Basis::kExact;
}

double Magnitude(const Profile& profile, bool with_threads) {
  double samples = 0;
  double threads = 0;
  for (const Sample& sample : profile.samples()) samples += static_cast<double>(sample.amount.value);
  for (const auto& [task, totals] : profile.threads())
    threads += static_cast<double>((totals.cpu + totals.runnable + totals.blocked).count());
  return std::max(samples, with_threads ? threads : 0);
}

std::optional<SummaryNeed> SummaryNeed::Of(const Selection& selection, bool needs_stacks, const TopRequest* table) {
  if (!selection.events.empty() || selection.charge != Charge::kTask) return std::nullopt;
  if (!needs_stacks) return SummaryNeed{.sums = true};
  const bool is_tabled = table != nullptr && TaskLabelOf(table->key) == nullptr && table->function.empty() &&
                         table->merged_files.empty() && selection == Selection{.type = selection.type} &&
                         selection.type != TypeChoice::kMemory;
  if (!is_tabled) return std::nullopt;
  return SummaryNeed{.keys = {table->key}, .type = selection.type};
}

SummaryNeed SummaryNeed::All() {
  SummaryNeed all{.sums = true};
  for (size_t index = 0; index < kEnumNames<GroupKey>.size(); ++index) {
    if (const auto key = static_cast<GroupKey>(index); TaskLabelOf(key) == nullptr) all.keys.push_back(key);
  }
  return all;
}

std::optional<Summary> Summary::Read(std::string_view bytes, std::string_view name, const SummaryNeed& need) try {
  Summary summary;
  if (need.sums) summary.sums = PartToProfile(PartOf(bytes, name, kSumsPart));
  for (const GroupKey key : need.keys) {
    for (const auto& [type, choice] : kTabledTypes) {
      if (Includes(need.type, type)) summary.tables[{key, type}] = PartOf(bytes, name, TagOf({key, type}));
    }
  }
  if (!need.keys.empty()) {
    summary.rest =
        PartToProfile(PartOf(bytes, name, summary.tables.contains(kWakersTable) ? kOpenWaitsPart : kInfoPart));
  }
  return summary;
} catch (const std::exception&) {
  return std::nullopt;
}

SummaryBuilder::SummaryBuilder(size_t memory, size_t most_rows) : memory_(memory) {
  for (const GroupKey key : SummaryNeed::All().keys) {
    for (const auto& [type, choice] : kTabledTypes)
      tables_.try_emplace({key, type}, Selection{.type = choice}, TopRequest{.key = key}, most_rows);
  }
}

Result<> SummaryBuilder::AddSums(Profile without_stacks) {
  // A reader adds up every column, and takes that for damage if it overflows.
  constexpr double kColumns = 8;
  magnitude_ += kColumns * Magnitude(without_stacks, true);
  if (magnitude_ > kLargestTotal) return Fail("{}", kTooLargeTotal);
  for (auto& [key, amount] : without_stacks.EditSamples()) {
    key = LabelsOfSums(key);
    amount.earlier = 0;
  }
  sums_.Merge(without_stacks);
  return AddOpenWaits(without_stacks, {});
}

Result<> SummaryBuilder::AddStacks(Profile block) {
  const ProfileInfo info = block.info;
  std::vector<Sample> others = std::move(block.EditSamples());
  for (const auto& [type, choice] : kTabledTypes) {
    const auto is_other = [&, wanted = choice](const Sample& sample) { return !Includes(wanted, sample.key.type); };
    block.info = info;
    block.EditSamples().clear();
    std::ranges::remove_copy_if(others, std::back_inserter(block.EditSamples()), is_other);
    Selector::Create({.type = choice})->Apply(block);
    for (auto& [table, builder] : tables_) {
      if (table.second == type && table != kWakersTable) builder.Add(block);
    }
  }
  others = {};

  static_assert(kTabledTypes.back().first == kWakersTable.second);
  SettleLongWaits(block, OlderClaims::kKeep);
  std::vector<Sample>& waits = block.EditSamples();
  const auto open = std::ranges::stable_partition(
      waits, [](const Sample& sample) { return sample.key.waited_ms == 0 && !MayBeClaimed(sample.key); });
  PROFD_TRY(AddOpenWaits(block, open));
  waits.erase(open.begin(), open.end());
  tables_.at(kWakersTable).Add(block);
  return {};
}

Result<> SummaryBuilder::Add(Summary summary) {
  PROFD_TRY(AddSums(std::move(summary.sums)));
  for (const auto& [table, saved] : summary.tables) PROFD_TRY(tables_.at(table).AddSaved(saved));
  return AddOpenWaits(summary.rest, summary.rest.samples());
}

Result<> SummaryBuilder::AddOpenWaits(const Profile& from, std::span<const Sample> waits) {
  Importer import(from.names, open_waits_.names);
  for (const auto& [key, amount] : waits) open_waits_.Add(Import(key, import), amount);
  if (sums_.MemoryBytes() + open_waits_.MemoryBytes() > memory_) return Fail("it has too many threads");
  return {};
}

std::string SummaryBuilder::Finish(std::string_view name) {
  std::string file;
  protozero::pbf_writer message(file);
  const auto add = [&](uint32_t tag, const std::string& part) {
    message.add_bytes(tag, store::CompressBlob(Heading(name, tag) + part));
  };
  Profile info;
  info.info = open_waits_.info = sums_.info;
  add(kSumsPart, ProfileToPart(sums_));
  add(kInfoPart, ProfileToPart(info));
  add(kOpenWaitsPart, ProfileToPart(open_waits_));
  for (const auto& [table, builder] : tables_) add(TagOf(table), builder.Save());
  return file;
}

}  // namespace profd::history
