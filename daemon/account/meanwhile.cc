#include "daemon/account/meanwhile.h"

#include <algorithm>
#include <deque>

#include "profd/base/shares.h"

namespace profd::account {
namespace {

constexpr size_t kMostStacks = 4;  // of one thread, beside one for the rest of each state
constexpr size_t kMostRivals = 4;
constexpr int kMostWakers = 4;
constexpr int kLongestQueue = 256;  // of threads that pass one lock along
// Samples may be stretched this far to fill the time that is not measured. Beyond it, they are missing.
constexpr int64_t kMostStretch = 3;
constexpr int64_t kNegligibleDivisor = 50;

int64_t TimeOf(const Sample& sample) { return sample.amount.value; }

// The moments of one window, in lanes: a thread's, or a CPU's.
class Lanes {
 public:
  enum class By : uint8_t { kThread, kCpu };

  Lanes(const Profile& window, By by) {
    for (const Event& event : window.events.list()) {
      if (event.kind != EventKind::kSample && (event.kind != EventKind::kWait || by == By::kCpu)) continue;
      const SampleKey key = window.events.KeyOf(event);
      if (key.type == SampleType::kEvent) continue;
      entries_.push_back({by == By::kCpu ? key.cpu : window.names[key.task].tid, event.end(), &event});
    }
    std::ranges::sort(entries_, {}, PlaceOf);
  }

  // A lane's moments do not overlap, so they start in the order in which they end.
  template <typename Visit>
  void ForEach(int32_t lane, const TimeRange& range, Visit visit) const {
    auto next = std::ranges::upper_bound(entries_, std::pair(lane, range.start), {}, PlaceOf);
    for (; next != entries_.end() && next->lane == lane && next->event->start < range.end; ++next) visit(*next->event);
  }

 private:
  struct Entry {
    int32_t lane;
    WallTime end;
    const Event* event;
  };
  static std::pair<int32_t, WallTime> PlaceOf(const Entry& entry) { return {entry.lane, entry.end}; }

  std::vector<Entry> entries_;
};

// Some of a thread's time during a stall.
struct Part {
  SampleKey key;
  int64_t time = 0;
  WallTime end;
};

class Explainer {
 public:
  Explainer(Profile& profile, std::span<const Profile* const> windows) : names_(profile.names) {
    for (const Profile* window : windows) sources_.push_back({window, Importer(window->names, names_)});
  }

  std::vector<Sample> Explain(const Event& stall, const SampleKey& key) {
    const TimeRange range{std::max(stall.start, sources_.front().window->info.range.start), stall.end()};
    if (range.end <= range.start || key.idle == Idle::kYes || key.reason == WaitReason::kThrottled) return {};
    return key.type == SampleType::kRunnable ? Rivals(key, range) : Wakers(key, range);
  }

 private:
  struct Source {
    const Profile* window;
    Importer import;
    std::array<std::optional<Lanes>, 2> lanes;
  };

  std::vector<Part> PartsOf(Lanes::By by, int32_t lane, const TimeRange& range) {
    std::vector<Part> parts;
    for (Source& source : sources_) {
      const Profile& window = *source.window;
      if (window.info.range.end <= range.start || range.end <= window.info.range.start) continue;
      std::optional<Lanes>& lanes = source.lanes[Index(by)];
      if (!lanes) lanes.emplace(window, by);
      const auto add = [&](const Event& moment) {
        const Duration inside = std::min(moment.end(), range.end) - std::max(moment.start, range.start);
        const SampleKey key = window.events.KeyOf(moment);
        parts.push_back({&window.names == &names_ ? key : Import(key, source.import),
                         moment.length == Duration() ? moment.value
                                                     : Shares(moment.value, moment.length.count()).Next(inside.count()),
                         moment.end()});
      };
      lanes->ForEach(lane, range, add);
    }
    return parts;
  }

  // Longest first. Of a wait that spans windows or that timers interrupt, only the last part has the true waker.
  std::vector<Sample> Joined(std::span<const Part> parts) const {
    using Worth = std::pair<bool, int64_t>;
    std::vector<Sample> joined;
    boost::unordered_flat_map<std::tuple<TaskId, StackId, SampleType>, std::pair<size_t, Worth>> places;
    for (const auto& [key, time, end] : parts) {
      const auto [entry, added] = places.try_emplace({key.task, key.stack, key.type}, joined.size(), Worth());
      auto& [place, best] = entry->second;
      if (added) {
        joined.push_back(
            {{.task = key.task, .stack = key.stack, .type = key.type, .reason = key.reason, .idle = key.idle}, {}});
      }
      joined[place].amount.value += time;
      const Worth worth{names_[key.waker].tid != 0, time};
      if (key.waker == TaskId::kNone || worth <= best) continue;
      best = worth;
      joined[place].key.waker = key.waker;
      joined[place].key.waker_stack = key.waker_stack;
    }
    std::ranges::stable_sort(joined, std::greater(), TimeOf);
    return joined;
  }

  StackId CommonCallers(StackId one, StackId other) {
    const std::span<const FrameId> a = names_[one];
    const std::span<const FrameId> b = names_[other];
    const auto same = [&](FrameId x, FrameId y) { return names_[x].function == names_[y].function; };
    const auto differs = std::mismatch(a.rbegin(), a.rend(), b.rbegin(), b.rend(), same).first;
    return names_.InternStack(a.last(differs - a.rbegin()));
  }

  // Past the first `most`, those of one group become one, under the callers that they share.
  template <typename SameGroup>
  void Fold(std::vector<Sample>& samples, size_t most, SameGroup same_group) {
    size_t kept = std::min(most, samples.size());
    for (size_t next = kept; next < samples.size(); ++next) {
      const Sample sample = samples[next];
      const auto rest = std::span(samples).first(kept).subspan(most);
      const auto group = std::ranges::find_if(rest, [&](const Sample& one) { return same_group(one.key, sample.key); });
      if (group == rest.end()) {
        samples[kept++] = sample;
        continue;
      }
      group->amount += sample.amount;
      group->key.stack = CommonCallers(group->key.stack, sample.key.stack);
      group->key.waker = TaskId::kNone;
      group->key.waker_stack = StackId::kEmpty;
    }
    samples.resize(kept);
    std::ranges::stable_sort(samples, std::greater(), TimeOf);
  }

  std::vector<Sample> Rivals(const SampleKey& stall, const TimeRange& range) {
    std::vector<Part> parts = PartsOf(Lanes::By::kCpu, stall.cpu, range);
    std::erase_if(parts, [&](const Part& part) { return part.key.task == stall.task; });
    int64_t all = 0;
    for (const Part& part : parts) all += part.time;
    Shares shares(std::min(all, (range.end - range.start).count()), all);
    for (Part& part : parts) part.time = shares.Next(part.time);
    std::vector<Sample> rivals = Joined(parts);
    Fold(rivals, 0, [&](const SampleKey& a, const SampleKey& b) { return names_[a.task].pid == names_[b.task].pid; });
    rivals.resize(std::min(rivals.size(), kMostRivals));
    return rivals;
  }

  // A thread is always in some state, so what was sampled divides the time that was not measured.
  void FillRange(std::vector<Part>& parts, TaskId task, const TimeRange& range) {
    const int64_t length = (range.end - range.start).count();
    int64_t rest = length;
    int64_t sampled = 0;
    for (const Part& part : parts) {
      rest -= part.key.basis == Basis::kExact ? part.time : 0;
      sampled += part.key.basis == Basis::kExact ? 0 : part.time;
    }
    rest = std::max<int64_t>(rest, 0);
    const int64_t filled = rest <= sampled * kMostStretch ? rest : sampled;
    Shares shares(filled, sampled);
    for (Part& part : parts) {
      if (part.key.basis != Basis::kExact) part.time = shares.Next(part.time);
    }
    if (rest - filled > length / kNegligibleDivisor) {
      parts.push_back({{.task = task, .reason = WaitReason::kUnknown}, rest - filled});
    }
    std::erase_if(parts, [](const Part& part) { return part.time == 0; });
  }

  std::vector<Sample> Wakers(const SampleKey& stall, TimeRange range) {
    std::vector<Sample> details;
    std::vector<int32_t> seen = {names_[stall.task].tid};
    std::optional<size_t> link;  // the detail whose waker is the next thread
    TaskId waker = stall.waker;
    for (int listed = 0; listed < kMostWakers && std::ssize(seen) < kLongestQueue;) {
      const int32_t tid = names_[waker].tid;
      if (tid == 0 || std::ranges::count(seen, tid) != 0) break;
      seen.push_back(tid);
      std::vector<Part> parts = PartsOf(Lanes::By::kThread, tid, range);
      FillRange(parts, waker, range);
      std::vector<Sample> doings = Joined(parts);
      if (doings.empty()) break;
      const SampleKey main = doings.front().key;
      // Whoever ends a wait for work only brings the next job.
      const bool goes_on = main.type == SampleType::kBlocked && main.idle != Idle::kYes &&
                           2 * TimeOf(doings.front()) > (range.end - range.start).count();
      if (goes_on && link && details[*link].key.stack == main.stack && names_[main.waker].tid != 0) {
        details[*link].key.waker = main.waker;  // it was only ahead in the same queue
        details[*link].key.waker_stack = main.waker_stack;
      } else {
        Fold(doings, kMostStacks, [](const SampleKey& a, const SampleKey& b) { return a.reason == b.reason; });
        link = details.size();
        details.insert(details.end(), doings.begin(), doings.end());
        ++listed;
      }
      if (!goes_on) break;
      waker = main.waker;
      const auto ended = std::ranges::max_element(parts, {}, [&](const Part& part) {
        return part.key.stack == main.stack && part.key.waker == waker ? part.end : WallTime();
      });
      range.end = std::min(range.end, ended->end);
    }
    return details;
  }

  Dictionary& names_;
  std::deque<Source> sources_;
};

}  // namespace

void AddMeanwhile(Profile& profile, std::span<const Profile* const> windows) {
  Explainer explainer(profile, windows);
  Events explained;
  for (const Event& event : profile.events.list()) {
    explained.Copy(profile.events, event);
    if (event.kind != EventKind::kStall) continue;
    for (const auto& [key, amount] : explainer.Explain(event, profile.events.KeyOf(event))) {
      explained.AddDetail(key, amount.value);
    }
  }
  profile.events = std::move(explained);
}

}  // namespace profd::account
