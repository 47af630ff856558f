#pragma once

#include <fmt/ranges.h>
#include <gmock/gmock.h>
#include <poll.h>
#include <sys/mman.h>

#include <fstream>
#include <map>

#include "daemon/kernel/kernel_stacks.h"
#include "profd/base/text.h"
#include "profd/base/unique_fd.h"

namespace profd {

// A kernel whose kallsyms is a file that the test writes.
class FakeKernel : public testing::Test {
 protected:
  static constexpr uint64_t kText = 0xffffffff81000000;
  static constexpr uint64_t kModule = 0xffffffffc0400000;
  static constexpr uint64_t kProgram = 0xffffffffc0800000;

  struct Named {
    std::string frames;  // leaf first, separated by spaces
    Context context;
    std::string interrupt;
    std::string owner;
    std::string work_function;
    WaitReason reason;
  };

  void WriteKallsyms(std::string_view text) const { std::ofstream(Path()) << text; }

  void Boot(std::string_view kallsyms) {
    WriteKallsyms(kallsyms);
    stacks_ = kernel::KernelStacks::Create(Path(), names_);
  }

  // Takes in the next read of kallsyms. False if none comes in time.
  bool FinishRead(int patience_ms = 60000) {
    pollfd ready{stacks_->fd(), POLLIN, 0};
    const bool came = poll(&ready, 1, patience_ms) == 1;
    stacks_->Poll();
    return came;
  }

  Named Name(kernel::KernelStackId id) {
    while (!stacks_->Settled(MonoNow())) FinishRead();
    const kernel::NamedKernelStack stack = stacks_->Name(id);
    std::vector<std::string_view> frames;
    for (const FrameId frame : stack.frames) frames.push_back(names_[names_[frame].function]);
    return {fmt::to_string(fmt::join(frames, " ")),   stack.context,
            std::string(names_[stack.interrupt]),     std::string(names_[stack.owner]),
            std::string(names_[stack.work_function]), stack.reason};
  }

  kernel::KernelStackId Sample(const std::vector<uint64_t>& addresses, MonoTime time = MonoNow()) {
    return stacks_->Add({.time = time, .addresses = addresses});
  }

  // Boots a kernel that has these functions, and names a stack of them. "drv:f" is in the module drv,
  // and "BPF" is a program that kallsyms does not list.
  Named NameStack(std::string_view leaf_first, kernel::KernelSnapshot snapshot = {}, std::string_view work = {},
                  std::string_view thread = {}) {
    std::string core;
    std::string modules;
    std::map<std::string_view, uint64_t> known{{"", 0}, {"BPF", kProgram}};
    const auto define = [&](std::string_view name) {
      const size_t colon = name.find(':');
      const bool in_core = colon == std::string_view::npos;
      const auto [entry, added] = known.emplace(name, (in_core ? kText : kModule) + known.size() * 0x100);
      if (added && in_core) core += fmt::format("{:x} t {}\n", entry->second, name);
      if (added && !in_core) {
        modules += fmt::format("{:x} t {}\t[{}]\n", entry->second, name.substr(colon + 1), name.substr(0, colon));
      }
      return entry->second;
    };
    std::vector<uint64_t> addresses;
    for (const std::string_view name : Split(leaf_first, ' ')) addresses.push_back(define(name) + 0x10);
    snapshot.work_function = define(work);
    snapshot.thread_function = define(thread);
    snapshot.addresses = addresses;
    Boot(fmt::format("{}{:x} T _etext\n{}", core, kText + 0x100000, modules));
    snapshot.time = MonoNow();
    return Name(stacks_->Add(snapshot));
  }

  Dictionary names_;
  std::unique_ptr<kernel::KernelStacks> stacks_;

 private:
  std::string Path() const { return fmt::format("/proc/self/fd/{}", file_.get()); }

  UniqueFd file_{memfd_create("kallsyms", MFD_CLOEXEC)};
};

}  // namespace profd
