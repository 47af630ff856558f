#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "daemon/process/cgroup_labels.h"
#include "profd/base/blocking_jobs.h"
#include "profd/base/host.h"

namespace profd::account {

// The paths and labels of cgroups by id, as BPF announces them. They outlast the cgroups, which samples can too.
class CgroupTable {
 public:
  struct Entry {
    std::string path;
    process::CgroupLabels labels;
    bool announced = true;  // since the last Prune
    int searches = 0;
  };

  // The container runtimes' files are under `root`.
  explicit CgroupTable(std::string root = std::string(kHostRoot)) : root_(std::move(root)) {}

  // Looks for a container's names at once, as its files go when it does.
  void Add(uint64_t id, std::string_view path);
  const Entry* Find(uint64_t id) const;

  // Call Poll when this is readable.
  int fd() const { return jobs_.fd(); }
  void Poll();
  // Whether no search that began by `time` is still worth waiting for.
  bool Settled(MonoTime time) const;

  // Once the table has grown, drops what was not announced since the last time. True if BPF should now announce
  // every cgroup in use again.
  bool Prune();

 private:
  static constexpr size_t kGrowthBetweenPrunings = 1024;

  void Search(uint64_t id);
  void SearchLater(uint64_t id, const Entry& entry);

  std::string root_;
  boost::unordered_flat_map<uint64_t, Entry> entries_;
  size_t prune_at_ = kGrowthBetweenPrunings;
  // A lane for each user, whose files may hang or be large.
  BlockingJobs jobs_{{.thread_name = "profd-names",
                      .patience = std::chrono::milliseconds(100),
                      .max_threads = 16,
                      .max_threads_of_lane = 1,
                      .max_waiting_in_lane = 4096}};
  std::map<uint64_t, std::shared_ptr<MonoTime>> rest_until_;  // by lane, and for its thread alone
  std::map<uint64_t, MonoTime> searching_since_;
  std::multimap<MonoTime, uint64_t> retries_;
};

}  // namespace profd::account
