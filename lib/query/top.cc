#include "profd/query/top.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "lib/query/lending.h"
#include "lib/query/matching.h"
#include "lib/query/waits.h"
#include "profd/base/units.h"
#include "profd/query/gauges.h"
#include "profd/query/stack_edits.h"

namespace profd {
namespace {

std::string_view FunctionName(const Dictionary& names, FrameId frame) {
  return names[frame].function == StringId::kEmpty ? kNoName : names[names[frame].function];
}

// A wait's leaf is the scheduler's, so there it is the innermost frame of the owner that counts.
bool RunsOwnersCode(const Dictionary& names, const SampleKey& key) {
  const StringId owner = WithOwner(names, key).owner;
  const auto frames = names[key.stack];
  if (owner == StringId::kEmpty) return true;
  const auto is_owners = [&](FrameId frame) { return names[frame].module == owner; };
  return IsWait(key.type) ? std::ranges::any_of(frames, is_owners) : !frames.empty() && is_owners(frames.front());
}

}  // namespace

// Adds one profile, remembering the rows of its ids.
class TopBuilder::Pass {
 public:
  Pass(TopBuilder& builder, const Profile& profile)
      : builder_(builder),
        key_(builder.request_.key),
        profile_(profile),
        names_(profile.names),
        judge_(profile.names),
        windows_(profile.info.resolution > Duration{}
                     ? Seconds(profile.info.observed) / Seconds(profile.info.resolution)
                     : 1) {}

  void AddToGroup(const Sample& sample) {
    const auto& [key, amount] = sample;
    const bool by_frames = key_ == GroupKey::kFunction && key.stack != StackId::kEmpty;
    Tally& tally = by_frames ? AddToFrames(sample) : TallyOfGroup(key);
    if (!by_frames) tally.row.total += amount.value;
    tally.row.samples += amount.samples;
    const double resampling = ResamplingVariance(sample);
    for (Estimate* estimate : {&tally.estimate, &builder_.all_}) {
      estimate->Add(sample);
      estimate->resampling += resampling;
    }
    if (key_ == By("module") && !RunsOwnersCode(names_, key)) return;
    tally.row.self += amount.value;
    if (builder_.selection_.include_idle || key_ == By("module") || !judge_.IsIdle(key)) return;
    tally.row.idle += amount.value;
    builder_.top_.idle += amount.value;
  }

  void AddToNeighbours(const Sample& sample) {
    const auto& [key, amount] = sample;
    const auto frames = names_[key.stack];
    const auto is_subject = [&](FrameId frame) { return FunctionName(names_, frame) == builder_.request_.function; };
    const auto innermost = std::ranges::find_if(frames, is_subject);
    if (innermost == frames.end()) return;
    const auto outermost = std::ranges::find_if(frames.rbegin(), frames.rend(), is_subject);
    Neighbours& neighbours = builder_.top_.neighbours;
    neighbours.total += amount.value;
    if (outermost != frames.rbegin()) TallyOfFrame(*(outermost - 1)).row.total += amount.value;
    if (is_subject(frames[SelfOf(key)])) {
      neighbours.self += amount.value;
    } else if (innermost != frames.begin()) {
      TallyOfFrame(*(innermost - 1)).row.self += amount.value;
    }
  }

 private:
  // In each window, resampling makes a sample that is about as light as the grain as unsure as a single stack.
  double ResamplingVariance(const Sample& sample) const {
    const auto grain = static_cast<double>(profile_.info.grain[Index(sample.key.type)]);
    if (grain == 0 || !builder_.ResamplingMatters() || names_.IsUnsampled(sample.key.stack)) return 0;
    return grain * std::min(static_cast<double>(sample.amount.value), grain * std::max(windows_, 1.0));
  }

  Tally& TallyOfGroup(const SampleKey& key) {
    const auto [entry, added] = by_group_.try_emplace(GroupIdentity(names_, key, key_));
    if (added) {
      TopRow row{.name = GroupName(names_, key, key_)};
      if (key_ == By("pid") || key_ == By("waker")) {
        const Task task = key_ == By("pid") ? TaskOf(names_, key) : names_[key.waker];
        row.pid = task.pid;
        row.command = CommandOf(names_, task);
      }
      entry->second = builder_.PlaceOf(row);
    }
    return builder_.tallies_[entry->second];
  }

  Tally& TallyOfFrame(FrameId id) {
    const uint32_t place = by_frame_.Get(id, [&] {
      const Frame frame = names_[id];
      return builder_.PlaceOf({.name = std::string(FunctionName(names_, id)),
                               .kind = frame.kind,
                               .module = std::string(names_[frame.module]),
                               .build_id = std::string(frame.unnamed ? names_[frame.build_id] : "")});
    });
    return builder_.tallies_[place];
  }

  size_t SelfOf(const SampleKey& key) {
    return IsWait(key.type) ? wait_sites_.Get(key.stack, [&] { return SelfFrame(names_, key); })
                            : SelfFrame(names_, key);
  }

  // Adds to the total of each function on the stack, once however deep it recurses, and gives the tally of self.
  Tally& AddToFrames(const Sample& sample) {
    const auto frames = names_[sample.key.stack];
    for (const FrameId frame : frames) {
      Tally& tally = TallyOfFrame(frame);
      if (std::exchange(tally.counted, builder_.samples_added_) != builder_.samples_added_)
        tally.row.total += sample.amount.value;
    }
    return TallyOfFrame(frames[SelfOf(sample.key)]);
  }

  TopBuilder& builder_;
  GroupKey key_;
  const Profile& profile_;
  const Dictionary& names_;
  WaitJudge judge_;
  double windows_;
  boost::unordered_flat_map<uint64_t, uint32_t> by_group_;
  Memo<FrameId, uint32_t> by_frame_;
  Memo<StackId, uint32_t> wait_sites_;
};

void TopBuilder::Estimate::Add(const Sample& sample) {
  const auto weight = static_cast<double>(sample.amount.value);
  if (sample.key.basis == Basis::kExact || (sample.amount.samples == 0 && sample.key.basis != Basis::kBorrowed)) return;
  value += weight;
  if (sample.amount.samples == 0) return;
  sampled += weight;
  squares += weight * weight / static_cast<double>(sample.amount.samples);
}

double TopBuilder::Estimate::Variance() const {
  return resampling + (sampled == 0 ? 0 : squares * std::pow(value / sampled, 2));
}

TopBuilder::TopBuilder(Selection selection, TopRequest request, size_t most_rows)
    : selection_(std::move(selection)), request_(std::move(request)), most_rows_(most_rows) {}

bool TopBuilder::NeedsStacks() const {
  return TaskLabelOf(request_.key) == nullptr || !request_.function.empty() || SplitsThreads(selection_);
}

uint32_t TopBuilder::PlaceOf(const TopRow& row) {
  const auto [entry, added] = row.build_id.empty()
                                  ? tally_by_name_.try_emplace(row.name, tallies_.size())
                                  : tally_by_name_.try_emplace(row.name + row.build_id, tallies_.size());
  if (added) {
    tallies_.push_back({.row = row});
  } else if (tallies_[entry->second].row.module != row.module) {
    tallies_[entry->second].row.module.clear();
  }
  return entry->second;
}

bool TopBuilder::ResamplingMatters() const {
  return HasSelf(request_.key) || request_.key == By("waker") || !selection_.focus.empty() ||
         !selection_.ignore.empty();
}

void TopBuilder::Add(const Profile& selected) {
  if (IsGauge(selection_.type) && selected.info.observed > Duration{}) {
    ProfileInfo info = std::move(top_.info);
    *this = TopBuilder(std::move(selection_), std::move(request_), most_rows_);
    top_.info = std::move(info);
  }
  MergeInfo(top_.info, selected.info);
  sample_notes_.Add(selected);
  Pass pass(*this, selected);
  for (const Sample& sample : selected.samples()) {
    ++samples_added_;
    top_.total += sample.amount.value;
    request_.function.empty() ? pass.AddToGroup(sample) : pass.AddToNeighbours(sample);
  }
  if (tallies_.size() > most_rows_) DropLightRows();
}

void TopBuilder::DropLightRows() {
  const auto weight = [](const Tally& tally) { return std::max(tally.row.total, tally.row.self); };
  const auto middle = tallies_.begin() + static_cast<ptrdiff_t>(most_rows_ / 2);
  std::ranges::nth_element(tallies_, middle, std::greater(), weight);
  most_missed_ += weight(*middle);
  tallies_.erase(middle, tallies_.end());
  tally_by_name_.clear();
  for (const Tally& tally : tallies_)
    tally_by_name_.emplace(tally.row.name + tally.row.build_id, tally_by_name_.size());
}

// Threads' totals are exact, so a row can only be wrong at the cost of the others, unless the selection cuts them.
int64_t TopBuilder::ErrorOf(const Estimate& estimate) const {
  const bool has_totals =
      top_.info.cpus > 0 && (top_.measure.IsTime() || IsGauge(top_.measure)) && !SplitsThreads(selection_);
  if (has_totals && TaskLabelOf(request_.key) != nullptr && selection_.charge == Charge::kTask) return 0;
  const double share = has_totals && all_.value > 0 ? estimate.value / all_.value : 0;
  const double own = estimate.Variance();
  const double variance = own * std::pow(1 - share, 2) + std::max(all_.Variance() - own, 0.0) * std::pow(share, 2);
  // That all of a few samples are in one function does not show that all the time is.
  const double one_sample = HasSelf(request_.key) && estimate.sampled > 0 ? estimate.squares / estimate.sampled : 0;
  return std::llround(std::min(std::max(std::sqrt(variance), one_sample), 0x1p62));
}

std::vector<TopRow> TopBuilder::Ranked(std::vector<TopRow> rows) {
  const bool by_total = request_.order == RowOrder::kTotal || request_.key == By("module");
  const auto rank = [&](const TopRow& row) {
    return std::tuple(by_total ? row.total : row.self - row.idle, row.self, row.total);
  };
  std::ranges::sort(
      rows, [&](const TopRow& a, const TopRow& b) { return rank(a) != rank(b) ? rank(a) > rank(b) : a.name < b.name; });
  if (request_.limit == 0 || rows.size() <= request_.limit) return rows;
  top_.rows_left_out += rows.size() - request_.limit;
  rows.resize(request_.limit);
  return rows;
}

Result<Top> TopBuilder::Finish() {
  PROFD_TRY(Assign(top_.measure, MeasureOf(top_.info, selection_.type)));
  tally_by_name_ = {};
  Neighbours& neighbours = top_.neighbours;
  for (auto& [counted, row, estimate] : std::exchange(tallies_, {})) {
    if (request_.function.empty()) {
      row.error = ErrorOf(estimate);
      top_.rows.push_back(std::move(row));
      continue;
    }
    if (row.total > 0) neighbours.callers.push_back({.name = row.name, .total = row.total});
    if (row.self > 0) neighbours.callees.push_back({.name = row.name, .total = row.self});
  }
  for (auto* rows : {&top_.rows, &neighbours.callers, &neighbours.callees}) *rows = Ranked(std::move(*rows));

  for (std::string& note : sample_notes_.Get(top_.info, selection_)) top_.info.notes.insert(std::move(note));
  if (GroupsByIds(request_.key) && top_.info.ids_dropped) top_.info.notes.emplace(kIdsDroppedNote);
  if (most_missed_ > 0) {
    top_.info.notes.insert(
        fmt::format("There are too many rows to keep. Light ones are left out, and the others may lack up to {}.",
                    FormatValue(most_missed_, top_.measure)));
  }
  if (ResamplingMatters()) top_.info.notes.insert(ResamplingNote(top_.info, selection_.type));
  top_.info.notes.erase("");
  top_.info.grain = {};
  return std::move(top_);
}

Result<Top> ComputeTop(const Profile& selected, const TopRequest& request, const Selection& selection) {
  TopBuilder builder(selection, request);
  builder.Add(selected);
  return builder.Finish();
}

Profile SamplesOfRow(const Profile& selected, GroupKey key, std::string_view name) {
  const Dictionary& names = selected.names;
  const auto is_in_row = [&](const SampleKey& sample) {
    if (key != GroupKey::kFunction || sample.stack == StackId::kEmpty) return GroupName(names, sample, key) == name;
    return std::ranges::any_of(names[sample.stack], [&](FrameId frame) { return FunctionName(names, frame) == name; });
  };
  Profile row;
  row.info = selected.info;
  Importer import(names, row.names);
  for (const auto& [sample, amount] : selected.samples()) {
    if (!is_in_row(sample)) continue;
    const bool lender_is_outside =
        sample.lender != TaskId::kNone && TaskLabelOf(key) != nullptr && !is_in_row({.task = sample.lender});
    row.Add(lender_is_outside ? AsUnsampled(row.names, import(sample.task), sample.type) : Import(sample, import),
            amount);
  }
  for (const ThreadRow& thread : selected.threads()) row.AddThread(import(thread.task), thread.totals);
  return row;
}

int64_t TotalValue(const Profile& profile) {
  int64_t total = 0;
  for (const Sample& sample : profile.samples()) total += sample.amount.value;
  return total;
}

}  // namespace profd
