#include "daemon/account/cgroup_table.h"

#include <algorithm>
#include <array>
#include <thread>

#include "daemon/container/names.h"
#include "profd/base/cpu_clock.h"

namespace profd::account {
namespace {

// The kubelet links a container's log only after starting it.
constexpr auto kRetryDelays = std::to_array<Duration>({std::chrono::milliseconds(500), std::chrono::seconds(5)});

// Anyone can make cgroups without end. After a second of CPU time, a lane gets 2% of a core.
template <typename Work>
void RunPaced(MonoTime& rest_until, const Work& work) {
  constexpr int kRestPerWork = 50;
  std::this_thread::sleep_until(rest_until);
  const Duration before = ThreadCpuTime();
  work();
  rest_until = std::max(rest_until, MonoNow() - kRestPerWork * std::chrono::seconds(1)) +
               kRestPerWork * (ThreadCpuTime() - before);
}

}  // namespace

void CgroupTable::Add(uint64_t id, std::string_view path) {
  Entry& entry = entries_[id];
  entry.announced = true;
  if (entry.path == path) return;
  entry = {std::string(path), process::LabelsOfCgroup(path)};
  Search(id);
}

const CgroupTable::Entry* CgroupTable::Find(uint64_t id) const {
  const auto found = entries_.find(id);
  return found == entries_.end() ? nullptr : &found->second;
}

void CgroupTable::Search(uint64_t id) {
  const auto found = entries_.find(id);
  if (found == entries_.end() || !container::LacksNames(found->second.path, found->second.labels)) return;
  Entry& entry = found->second;
  ++entry.searches;
  const uint64_t lane = container::OwnerOf(entry.path);
  const auto rest_until = rest_until_.try_emplace(lane, std::make_shared<MonoTime>()).first->second;
  const bool taken =
      jobs_.Submit(lane, [this, id, rest_until, root = root_, path = entry.path, labels = entry.labels]() mutable {
        RunPaced(*rest_until, [&] { labels = container::WithNames(container::HostFiles(root), path, labels); });
        return [this, id, labels] {
          searching_since_.erase(id);
          const auto searched = entries_.find(id);
          if (searched == entries_.end()) return;
          searched->second.labels = labels;
          SearchLater(id, searched->second);
        };
      });
  if (!taken) return SearchLater(id, entry);
  searching_since_[id] = MonoNow();
}

void CgroupTable::SearchLater(uint64_t id, const Entry& entry) {
  if (entry.searches == 0 || entry.searches > std::ssize(kRetryDelays)) return;
  if (container::LacksNames(entry.path, entry.labels))
    retries_.emplace(MonoNow() + kRetryDelays[entry.searches - 1], id);
}

void CgroupTable::Poll() {
  jobs_.Poll();
  while (!retries_.empty() && retries_.begin()->first <= MonoNow()) Search(retries_.extract(retries_.begin()).mapped());
  if (!retries_.empty()) jobs_.WakeAt(retries_.begin()->first);
}

bool CgroupTable::Settled(MonoTime time) const {
  const MonoTime overdue = MonoNow() - std::chrono::seconds(1);
  return std::ranges::none_of(searching_since_,
                              [&](const auto& each) { return each.second <= time && each.second > overdue; });
}

bool CgroupTable::Prune() {
  if (entries_.size() < prune_at_) return false;
  erase_if(entries_, [](auto& entry) { return !std::exchange(entry.second.announced, false); });
  prune_at_ = entries_.size() + kGrowthBetweenPrunings;
  return true;
}

}  // namespace profd::account
