#include "daemon/sampler/runtime_programs.h"

#include <malloc.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "profd/base/log.h"

namespace profd::sampler {

RuntimePrograms::RuntimePrograms(const BpfObject& first, int epoll) : first_(first), ended_(eventfd(0, EFD_CLOEXEC)) {
  epoll_event readable{.events = EPOLLIN | EPOLLET};
  epoll_ctl(epoll, EPOLL_CTL_ADD, ended_.get(), &readable);
}

void RuntimePrograms::Load() {
  if (thread_.joinable() || first_.with_runtimes()) return;
  thread_ = std::jthread([this] {
    if (Result<BpfObject> loaded = first_.LoadSuccessors()) {
      successors_ = std::move(*loaded);
    } else {
      problem_ = loaded.error().message;
      Log(LogLevel::kError, "stacks will have no script frames: {}", problem_);
    }
    malloc_trim(0);
    done_ = true;
    eventfd_write(ended_.get(), 1);
  });
}

Feature RuntimePrograms::Describe() const {
  if (done_ && !successors_) return {"script frames", false, problem_};
  const bool loaded = done_ || first_.with_runtimes();
  return {"script frames", true, loaded ? "captured in BPF" : "loaded when a runtime is first seen"};
}

}  // namespace profd::sampler
