// history_replay CAPTURE_DIR STATE_DIR COPIES [--no-memory]: fills a store with a week that ends now, from the windows
// of another store. Each stack becomes COPIES distinct ones. What the capture saw in one window only is new on every
// lap, so that new stacks and pids arrive all week as fast as they did in the capture.
// history_replay STATE_DIR summarize|events: makes the summaries that a daemon would have by then, and prints when the
// store ends; or prints how much larger its events make it.
#include <set>

#include "daemon/history/history.h"
#include "profd/base/log.h"
#include "profd/base/units.h"

namespace profd {
namespace {

constexpr Duration kWeek = std::chrono::days(7);
constexpr Duration kWindow = store::kLevels[0].window;
constexpr Duration kAgeingPeriod = std::chrono::minutes(10);
constexpr int32_t kPidsPerLap = 1000;

// Whole windows, with the names of them all in one dictionary.
struct Capture {
  struct Window {
    ProfileInfo info;
    std::vector<Sample> samples;
    std::vector<ThreadRow> threads;
    Events events;
  };

  void Add(const Profile& profile) {
    Importer import(profile.names, names);
    Window& window = windows.emplace_back(Window{.info = profile.info});
    std::set<StackId> stacks;
    for (const Sample& sample : profile.samples()) {
      stacks.insert(window.samples.emplace_back(Sample{Import(sample.key, import), sample.amount}).key.stack);
    }
    for (const ThreadRow& row : profile.threads()) window.threads.push_back({import(row.task), row.totals});
    for (const Event& event : profile.events.list()) {
      window.events.Copy(profile.events, event, [&](const SampleKey& key) { return Import(key, import); });
    }
    windows_with_stack.resize(names.stack_count());
    windows_with_task.resize(names.task_count());
    for (const StackId stack : stacks) ++windows_with_stack[Index(stack)];
    for (const ThreadRow& row : window.threads) ++windows_with_task[Index(row.task)];
  }

  Dictionary names;
  std::vector<Window> windows;
  std::vector<int> windows_with_stack;
  std::vector<int> windows_with_task;
};

Result<Capture> ReadCapture(const std::string& path, bool with_memory) {
  const Result<std::unique_ptr<store::Store>> store = store::Store::Open(path, {});
  PROFD_TRY(store);
  Capture capture;
  for (const store::Activity& activity : (*store)->table().Activities({})) {
    if (activity.observed < kWindow * 9 / 10) continue;
    PROFD_TRY((*store)->Read({.range = activity.range}, [&](Profile window, auto) -> Result<> {
      if (!with_memory) window.ForgetGauges();
      capture.Add(window);
      return {};
    }));
  }
  if (capture.windows.empty()) return Fail("{} holds no whole window", path);
  return capture;
}

// How many windows one stands for. With copies, a single window has far more stacks than a roll-up keeps, so the past
// that will be rolled up needs few.
int Stride(Duration age, int copies) {
  if (copies == 1 || age <= std::chrono::hours(3)) return 1;
  return age <= std::chrono::hours(20) ? 6 : 30;
}

Profile Vary(const Capture& capture, size_t position, WallTime start, int copies, int stride) {
  const Capture::Window& original = capture.windows[position % capture.windows.size()];
  const auto lap = static_cast<int32_t>(position / capture.windows.size());
  Profile window;
  window.info = original.info;
  Importer import(capture.names, window.names);
  const auto vary_task = [&](TaskId id) {
    Task task = window.names[import(id)];
    if (capture.windows_with_task[Index(id)] != 1) return import(id);
    task.pid += lap * kPidsPerLap;
    task.tid += lap * kPidsPerLap;
    return window.names.Intern(task);
  };
  for (const ThreadRow& row : original.threads) {
    const TaskId task = vary_task(row.task);
    for (int i = 0; i < stride; ++i) window.AddThread(task, row.totals);
  }

  std::vector<std::array<FrameId, 2>> markers(copies);  // for a recurring stack, and for a fresh one
  for (int copy = 0; copy < copies; ++copy) {
    markers[copy] = {window.names.InternMarker(fmt::format("copy {}", copy)),
                     window.names.InternMarker(fmt::format("copy {} of lap {}", copy, lap))};
  }
  std::vector<FrameId> frames;
  const auto vary_key = [&](const SampleKey& original_key, int copy) {
    SampleKey key = original_key;
    key.stack = StackId::kEmpty;
    key = Import(key, import);
    key.task = vary_task(original_key.task);
    frames.clear();
    for (const FrameId frame : capture.names[original_key.stack]) frames.push_back(import(frame));
    const bool rare = capture.windows_with_stack[Index(original_key.stack)] <= 1;
    frames.insert(frames.begin() + (frames.empty() ? 0 : 1), markers[copy][rare ? 1 : 0]);
    key.stack = window.names.InternStack(frames);
    return key;
  };
  for (int copy = 0; copy < copies; ++copy) {
    for (const auto& [key, amount] : original.samples) {
      window.Add(vary_key(key, copy), {amount.samples * stride, amount.value * (IsGauge(key.type) ? 1 : stride)});
    }
  }
  const Duration later = start - original.info.range.start;
  for (Event event : original.events.entries()) {
    event.start += later;
    if (event.kind == EventKind::kStall) event.value += (later + 2 * kWeek).count();  // and stays positive
    window.events.Add(event, vary_key(original.events.KeyOf(event), 0));
  }
  return window;
}

Result<> Replay(const std::string& capture_path, const std::string& directory, int copies, bool with_memory) {
  const Result<Capture> capture = ReadCapture(capture_path, with_memory);
  PROFD_TRY(capture);
  const Result<std::unique_ptr<history::Archive>> archive =
      history::Archive::Open(history::ToArchiveOptions({.directory = directory}));
  PROFD_TRY(archive);

  const WallTime end = std::chrono::floor<std::chrono::minutes>(WallNow());
  store::WindowId id = 0;
  size_t samples = 0;
  for (WallTime start = end - kWeek; start < end; ++id) {
    const int stride = Stride(end - start, copies);
    Profile window = Vary(*capture, id, start, copies, stride);
    window.info.observed = window.info.resolution = stride * kWindow;
    window.info.range = {start, start + stride * kWindow};
    samples += window.samples().size();
    (*archive)->Append(id + 1, window, id);
    if (!store::InSamePeriod(start, window.info.range.end, kAgeingPeriod)) (*archive)->Age(window.info.range.end, id);
    start = window.info.range.end;
  }
  if (const std::string problem = (*archive)->status().store.problem; !problem.empty()) return Fail("{}", problem);
  fmt::print("{} entries a window; {} of each lap's {} stacks are new\n", samples / id,
             std::ranges::count(capture->windows_with_stack, 1) * copies, capture->names.stack_count() * copies);
  return {};
}

Result<> Summarize(const std::string& directory) {
  const history::HistoryOptions options{.directory = directory};
  const Result<std::unique_ptr<history::Archive>> archive = history::Archive::Open(history::ToArchiveOptions(options));
  PROFD_TRY(archive);
  while ((*archive)->Summarize(options.memory.For(budget::Use::kProfile))) continue;
  fmt::print("{}\n", std::chrono::floor<std::chrono::seconds>((*archive)->newest()).time_since_epoch().count());
  return {};
}

// Writes every fifth block again, with its events and without.
Result<> WeighEvents(const std::string& directory) {
  const Result<std::unique_ptr<store::Store>> store = store::Store::Open(directory, {});
  PROFD_TRY(store);
  const std::vector<store::Block> blocks = (*store)->table().Blocks();
  std::array<double, 2> bytes{};
  for (size_t i = 0; i < blocks.size(); i += 5) {
    store::BlockReader reader;
    std::array writers = {store::BlockWriter(), store::BlockWriter(EventKinds())};
    for (const store::Record& record : blocks[i].file.List(blocks[i].id).records) {
      PROFD_TRY(blocks[i].file.Decode(record, reader).map([&](const auto& decoded) { reader.AddToSum(decoded); }));
      Profile window;
      reader.MoveSumTo(window);
      for (size_t way = 0; way < bytes.size(); ++way)
        bytes[way] += static_cast<double>(ToRecord(record.head, Compress(writers[way].Encode(window))).size());
    }
  }
  fmt::print("events add {:.1f}% to its blocks\n", 100 * (bytes[0] / bytes[1] - 1));
  return {};
}

Result<> Run(const std::vector<std::string>& words) {
  if (words.size() == 2 && words[1] == "summarize") return Summarize(words[0]);
  if (words.size() == 2 && words[1] == "events") return WeighEvents(words[0]);
  const bool without_memory = words.size() == 4 && words[3] == "--no-memory";
  if (const auto copies = ParseDecimal<int>(words.size() == 3 || without_memory ? words[2] : ""))
    return Replay(words[0], words[1], *copies, !without_memory);
  return Fail("usage: history_replay CAPTURE_DIR STATE_DIR COPIES [--no-memory] | STATE_DIR summarize|events");
}

}  // namespace
}  // namespace profd

int main(int argc, char** argv) {
  const profd::Result<> outcome = profd::Run({argv + 1, argv + argc});
  if (!outcome) profd::WriteLog(profd::LogLevel::kError, outcome.error().message);
  return outcome ? 0 : 1;
}
