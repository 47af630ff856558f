#pragma once

#include <atomic>
#include <optional>
#include <thread>

#include "daemon/sampler/bpf_object.h"
#include "profd/base/unique_fd.h"

namespace profd::sampler {

// Loads the programs that read runtimes when the first runtime is seen. That takes longer than the rest of the daemon's
// start, so it has a thread of its own, and a machine without runtimes is spared it.
class RuntimePrograms {
 public:
  // `epoll` is made readable when loading ends. `first` outlives this object.
  RuntimePrograms(const BpfObject& first, int epoll);

  // Does nothing after the first time.
  void Load();
  bool loading() const { return thread_.joinable() && !done_; }
  // Null unless they have taken over. For any thread.
  const BpfObject* successors() const { return done_ && successors_ ? &*successors_ : nullptr; }
  Feature Describe() const;

 private:
  const BpfObject& first_;
  UniqueFd ended_;
  std::optional<BpfObject> successors_;
  std::string problem_;
  std::atomic<bool> done_ = false;  // the two above no longer change
  std::jthread thread_;
};

}  // namespace profd::sampler
