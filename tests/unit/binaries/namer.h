#pragma once

#include <gmock/gmock.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <deque>
#include <iterator>
#include <sstream>

#include "daemon/symbols/binaries.h"
#include "tests/support/check.h"
#include "tests/support/reader_hook.h"
#include "tests/unit/binaries/toolchain.h"

namespace profd::test {

// Drives Binaries as the collector does, with real reader processes.
class Namer {
 public:
  explicit Namer(const symbols::BinaryOptions& options = {})
      : binaries_(std::move(*symbols::Binaries::Create(options, names_))) {}

  symbols::Binaries* operator->() { return binaries_.get(); }
  symbols::Binaries& operator*() { return *binaries_; }
  Dictionary& names() { return names_; }

  // As if a process that has ended since had just mapped the file.
  symbols::MappedFile PastMapping(const std::string& path) {
    struct stat status{};
    CheckCall(stat(path.c_str(), &status), path);
    return {.start = kSomeAddress,
            .end = kSomeAddress + 4096,
            .device = status.st_dev,
            .inode = status.st_ino,
            .mapped_at = MonoNow(),
            .path = paths_.emplace_back(path)};
  }

  // The code mapping of a live process whose path holds `name`.
  symbols::MappedFile LiveMapping(pid_t pid, std::string_view name) {
    const std::string maps = ReadText(fmt::format("/proc/{}/maps", pid));
    for (const std::string_view line : Split(maps, '\n')) {
      const std::vector<std::string_view> fields = Split(line, ' ');
      if (fields.size() < 6 || fields[1][2] != 'x' || line.find(name) == std::string_view::npos) continue;
      return {.pid = pid,
              .tid = pid,
              .start = FromHex(line),
              .end = FromHex(line.substr(line.find('-') + 1)),
              .device = makedev(FromHex(fields[3]), FromHex(fields[3].substr(fields[3].find(':') + 1))),
              .inode = std::stoull(std::string(fields[4])),
              .mapped_at = MonoNow(),
              .path = paths_.emplace_back(line.substr(fields[5].data() - line.data()))};
    }
    throw std::runtime_error(fmt::format("{} is not among\n{}", name, maps));
  }

  symbols::BinaryId Open(const std::string& path) { return binaries_->Open(PastMapping(path)); }

  void Turn() {
    binaries_->Flush();
    pollfd source{.fd = binaries_->fd(), .events = POLLIN};
    poll(&source, 1, 100);
    binaries_->Poll(MonoNow() + skipped_);
  }
  void Skip(Duration time) {
    skipped_ += time;
    binaries_->Poll(MonoNow() + skipped_);
  }

  template <typename Ask>
  auto Await(Ask ask) {
    const MonoTime deadline = MonoNow() + kPatience;
    for (; ask().pending; Turn()) {
      if (MonoNow() > deadline) throw std::runtime_error("a question stays pending");
    }
    return ask().value;
  }

  const elf::UnwindRule* Rule(symbols::BinaryId binary, uint64_t offset) {
    return Await([&] { return binaries_->RuleAt(binary, offset); });
  }

  // Innermost first: "innermost middle hidden", or with lines "innermost@nested.c:11 ...".
  std::string Text(std::span<const FrameId> frames) const {
    std::string text;
    for (const FrameId id : frames) {
      const Frame frame = names_[id];
      EXPECT_EQ(frame.inlined, id != frames.back());
      text += fmt::format("{}{}", text.empty() ? "" : " ", names_[frame.function]);
      const std::string_view file = names_[frame.file];
      if (frame.line != 0) text += fmt::format("@{}:{}", file.substr(file.rfind('/') + 1), frame.line);
    }
    return text;
  }
  std::string At(symbols::BinaryId binary, uint64_t offset) {
    return Text(Await([&] { return binaries_->FramesAt(binary, offset); }));
  }
  std::vector<std::string> At(symbols::BinaryId binary, const std::vector<Instruction>& code) {
    for (const Instruction& each : code) binaries_->FramesAt(binary, each.offset);
    std::vector<std::string> stacks(code.size());
    std::ranges::transform(code, stacks.begin(), [&](const Instruction& each) { return At(binary, each.offset); });
    return stacks;
  }

 private:
  static constexpr uint64_t kSomeAddress = 0x5555'0000'0000;

  Dictionary names_;
  std::unique_ptr<symbols::Binaries> binaries_;
  std::deque<std::string> paths_;
  Duration skipped_{};
};

// The live readers that `parent` started.
inline std::vector<pid_t> ReadersOf(pid_t parent = getpid()) {
  std::istringstream listed(RunCommand({"pgrep", "-P", std::to_string(parent), "-r", "R,S,D,T", "profd-reader"}).out);
  return {std::istream_iterator<pid_t>(listed), {}};
}

inline std::string Unnamed(std::string_view module, uint64_t offset) { return fmt::format("{}+{:#x}", module, offset); }

}  // namespace profd::test
