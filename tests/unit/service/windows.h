#pragma once

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <sys/resource.h>

#include <csignal>
#include <map>
#include <random>
#include <stdexcept>
#include <string>

#include "daemon/store/store.h"

namespace profd::test {

using namespace std::chrono_literals;

inline constexpr WallTime kMidnight = std::chrono::sys_days(std::chrono::year(2026) / 3 / 1);
inline constexpr store::WindowId kAnyWindow = std::numeric_limits<store::WindowId>::max();

template <typename T>
T Must(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().message);
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}

// Makes writes fail past a size, as a full disk does. Nothing may be printed meanwhile: standard output can be a file.
class NoRoom {
 public:
  explicit NoRoom(size_t file_size = 0) : handler_(signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit little{file_size, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &little);
  }
  ~NoRoom() {
    setrlimit(RLIMIT_FSIZE, &before_);
    signal(SIGXFSZ, handler_);
  }

 private:
  sighandler_t handler_;
  rlimit before_{};
};

// Windows in which every field varies, over few enough values that they recur.
class WindowMaker {
 public:
  explicit WindowMaker(unsigned seed, int functions = 6) : random_(seed), functions_(functions) {}

  // For windows that go through a query, which uses up the unseen time.
  WindowMaker& WithoutUnseenTime() {
    most_unseen_ = 1;
    return *this;
  }

  int64_t Below(int64_t count) { return static_cast<int64_t>(random_() % count); }

  Profile Make(WallTime start, Duration length = 10s, int64_t most_samples = 8) {
    Profile window;
    window.info = {.period = 20'408'163,
                   .range = {start, start + length},
                   .observed = length,
                   .resolution = length,
                   .cpus = 2,
                   .samples_lost = Below(3)};
    for (int64_t left = 1 + Below(most_samples); left > 0; --left) {
      window.Add(
          AnyKey(window.names),
          {.samples = Below(50), .value = 1 + Below(1'000'000'000'000), .unseen = Below(2) * Below(most_unseen_)});
    }
    for (int64_t left = Below(4); left > 0; --left) {
      const auto time = [&] { return Duration(Below(10'000'000'000)); };
      ThreadTotals totals{time(), time(), time(), time(), Below(999), Below(999), Below(9)};
      if (Below(2) == 0) totals.counters["page-faults"] = Below(999);
      window.AddThread(AnyTask(window.names), totals);
    }
    return window;
  }

 private:
  template <typename Enum>
  Enum Any() {
    return static_cast<Enum>(Below(kEnumNames<Enum>.size()));
  }

  StringId AnyText(Dictionary& names) {
    return names.Intern(std::array<std::string_view, 3>{"", "plain", std::string_view("a;\n\xff\0z", 6)}[Below(3)]);
  }

  TaskId AnyTask(Dictionary& names) {
    const auto pid = static_cast<int32_t>(100 + Below(3));
    Task task{.pid = pid, .tid = pid + static_cast<int32_t>(Below(2)), .kind = Any<TaskKind>()};
    MapTexts(kTaskLabels, task, [&](StringId) { return AnyText(names); });
    task.process = names.Intern(Below(2) == 0 ? "db" : "web");
    return names.Intern(task);
  }

  // Most share their outer frames, as real stacks do.
  StackId AnyStack(Dictionary& names) {
    std::vector<FrameId> frames;
    for (int64_t left = Below(3); left > 0; --left) {
      frames.push_back(
          names.Intern(Frame{names.Intern(fmt::format("f{}", Below(functions_))), AnyText(names), AnyText(names),
                             static_cast<uint32_t>(Below(2)), Any<FrameKind>(), Below(2) == 0, Below(2) == 0,
                             Below(2) == 0, AnyText(names), static_cast<uint32_t>(Below(2))}));
    }
    for (int64_t depth = Below(4); depth > 0; --depth) frames.push_back(names.InternMarker(std::to_string(depth)));
    return names.InternStack(frames);
  }

  SampleKey AnyKey(Dictionary& names) {
    SampleKey key{.task = AnyTask(names), .stack = AnyStack(names), .type = static_cast<SampleType>(Below(3))};
    key.cpu = static_cast<int32_t>(Below(3) - 1);
    if (Below(2) == 0) return key;
    key.reason = Any<WaitReason>();
    key.context = Any<Context>();
    key.cause_kind = Any<CauseKind>();
    key.basis = static_cast<Basis>(Below(2));
    MapTexts(kSampleLabels, key, [&](StringId) { return AnyText(names); });
    for (TaskId* task : {&key.cause, &key.waker}) *task = AnyTask(names);
    key.waker_stack = AnyStack(names);
    return key;
  }

  std::mt19937_64 random_;
  int functions_;
  int64_t most_unseen_ = 1000;
};

// Every total of some profiles, kept as plain text and numbers and so without the code under test.
class Ledger {
 public:
  // Ids are pids, tids and CPU numbers. Without stacks, there are no ids or wakers either.
  enum class Detail : uint8_t { kAll, kNoIds, kNoStacks };
  explicit Ledger(Detail detail = Detail::kAll) : detail_(detail) {}

  Ledger& Add(const Profile& profile) {
    const Dictionary& names = profile.names;
    Book("observed", profile.info.observed.count());
    Book("lost", profile.info.samples_lost);
    for (auto [key, amount] : profile.samples()) {
      if (detail_ == Detail::kNoStacks)
        std::tie(key.stack, key.waker, key.waker_stack) = std::tuple<StackId, TaskId, StackId>();
      const std::string entry = fmt::format("{} {} {} {} {} {} {} ", Text(names, key.task), Text(names, key.stack),
                                            NameOf(key.type), Text(names, kSampleLabels, key), Text(names, key.cause),
                                            Text(names, key.waker), Text(names, key.waker_stack));
      for (const auto& field : kAmountFields) Book(entry + std::string(field.name), amount.*field.member);
    }
    for (const auto& [task, row] : profile.threads()) {
      const std::string entry = Text(names, task);
      int column = 0;
      for (const int64_t value : {row.cpu.count(), row.kernel_cpu.count(), row.runnable.count(), row.blocked.count(),
                                  row.voluntary_switches, row.involuntary_switches, row.migrations}) {
        Book(entry + std::to_string(column++), value);
      }
      for (const auto& [event, count] : row.counters) Book(entry + event, count);
    }
    return *this;
  }

  Ledger& Add(store::Store& store, const store::WindowFilter& filter = {}) {
    Must(store.Read(filter, [&](const Profile& part, std::span<const TimeRange>) -> Result<> {
      Add(part);
      return {};
    }));
    return *this;
  }

  std::map<std::string, int64_t> totals;

 private:
  void Book(const std::string& entry, int64_t value) {
    if (value != 0) totals[entry] += value;
  }

  template <typename Owner, size_t N>
  std::string Text(const Dictionary& names, const std::array<Label<Owner>, N>& labels, const Owner& owner) const {
    std::string text = "<";
    for (const Label<Owner>& label : labels) {
      if (detail_ == Detail::kAll || label.survives_roll_up) text += ValueOf(label, owner, names) + "|";
    }
    return text + ">";
  }
  std::string Text(const Dictionary& names, TaskId id) const { return Text(names, kTaskLabels, names[id]); }

  static std::string Text(const Dictionary& names, StackId id) {
    std::string text;
    for (const FrameId frame_id : names[id]) {
      const Frame frame = names[frame_id];
      text += fmt::format("({}|{}|{}|{}|{}|{}|{}|{}|{}|{})", names[frame.function], names[frame.module],
                          names[frame.file], frame.line, NameOf(frame.kind), frame.inlined, frame.unnamed,
                          frame.runtime, names[frame.build_id], frame.start_line);
    }
    return text;
  }

  Detail detail_;
};

}  // namespace profd::test
