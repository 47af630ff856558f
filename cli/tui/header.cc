#include "cli/tui/header.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "cli/tui/tables.h"
#include "profd/api/selector_words.h"
#include "profd/base/calendar.h"
#include "profd/base/text.h"
#include "profd/base/units.h"
#include "profd/format/table.h"

namespace profd::cli::tui {
namespace {

constexpr int kLabelWidth = 7;

std::string RangeWords(const TopView& view, int columns) {
  const CaptureRequest wanted = view.wanted();
  const ProfileInfo& info = view.listing().capture->profile.info;
  TimeRange range = info.range;
  if (range == TimeRange{}) {
    if (!view.input().empty() || !wanted.until) return "";
    range = {*wanted.until - wanted.length, *wanted.until};
  }
  const bool today = FormatLocalTime(range.start, "%F") == FormatLocalTime(WallNow(), "%F");
  return fmt::format("{} to {}{}", FormatLocalTime(range.start, today ? "%T" : "%F %T"),
                     FormatLocalTime(range.end, "%T"), columns < 60 ? "" : " (" + FormatDuration(info.observed) + ")");
}

std::string Title(const TopView& view) {
  const Question& question = view.question();
  if (question.sheet == Sheet::kProcesses) return "processes";
  if (IsReport(question.sheet)) return question.sheet == Sheet::kWhy ? "why" : "stalls";
  const Measure& measure = view.listing().capture->profile.info.measure;
  const std::string_view type =
      question.selection.type == TypeChoice::kCpu ? measure.name : NameOf(question.selection.type);
  return question.function ? fmt::format("{}: callers and callees", type)
                           : fmt::format("{} by {}", type, NameOf(question.key));
}

ScreenLine TitleLine(const TopView& view, const DaemonNews& news, int columns) {
  Cell state = {"  live", Ink::kUser};
  if (!news.problem.empty()) {
    state = {"  stale", Ink::kAlarm};
  } else if (!view.answered()) {
    state = {"  loading", Ink::kKernelThread};
  } else if (!view.input().empty()) {
    state = {};
  } else if (view.wanted().until) {
    state = {"  paused", Ink::kKernelThread};
  }
  return {{{"profd", Ink::kAccent, kLabelWidth},
           {Title(view), Ink::kBold, Cell::kRest},
           {RangeWords(view, columns)},
           state}};
}

struct MachinePart {
  std::string_view name;
  int64_t value;
  Ink ink;
};

std::array<MachinePart, 5> PartsOf(const MachineTime& time) {
  return {{{"user", time.user, Ink::kUser},
           {"kernel", time.kernel, Ink::kKernel},
           {"kthread", time.kernel_threads, Ink::kKernelThread},
           {"interrupt", time.interrupts, Ink::kInterrupt},
           {"unsampled", time.not_sampled, Ink::kQuiet}}};
}

double Fullness(int64_t time, Duration capacity) { return std::min(1.0, Seconds(Duration(time)) / Seconds(capacity)); }

// "[|||   ]", with `width` columns between the brackets.
void AddMeter(ScreenLine& line, const MachineTime& time, Duration capacity, int width) {
  line.cells.push_back({"["});
  int64_t sum = 0;
  int64_t drawn = 0;
  for (const MachinePart& part : PartsOf(time)) {
    sum += part.value;
    const int64_t end = std::max(drawn, std::lround(width * Fullness(sum, capacity)));
    line.cells.push_back({std::string(end - std::exchange(drawn, end), '|'), part.ink});
  }
  line.cells.push_back({std::string(width - drawn, ' ') + "]"});
}

std::vector<ScreenLine> MachineLines(const Capture& capture, int columns) {
  const ProfileInfo& info = capture.profile.info;
  const Duration capacity = info.observed * info.cpus;
  const std::string busy =
      fmt::format(" {:.2f} of {} CPUs", Seconds(Duration(capture.machine.total())) / Seconds(info.observed), info.cpus);
  ScreenLine meter = {{{"CPU", Ink::kAccent, kLabelWidth}}};
  AddMeter(meter, capture.machine, capacity, std::max(0, columns - kLabelWidth - 2 - static_cast<int>(busy.size())));
  meter.cells.push_back({busy, Ink::kBold});
  ScreenLine key = {{{"", Ink::kPlain, kLabelWidth}}};
  for (const MachinePart& part : PartsOf(capture.machine)) {
    if (part.ink == Ink::kQuiet && part.value < capacity.count() / 1000) continue;
    key.cells.push_back({fmt::format("{} {}  ", part.name, FormatShare(part.value, capacity.count())), part.ink});
  }
  return {meter, key};
}

// A bar for each CPU, and one for the time that no sample places. Where they do not fit, a digit for each.
std::vector<ScreenLine> CpuLines(const Capture& capture, ScreenSize size) {
  constexpr int kTextWidth = 10;  // "127[", "]", "100%" and a space
  constexpr int kLeastWidth = kTextWidth + 5;
  constexpr int32_t kMostCpus = 8192;
  const ProfileInfo& info = capture.profile.info;
  if (info.ids_dropped || capture.cpus.empty() || capture.cpus.rbegin()->first == kNoCpu) return {};
  std::map<int32_t, MachineTime> by_number = capture.cpus;
  std::erase_if(by_number,
                [&](const auto& cpu) { return cpu.first < 0 && Fullness(cpu.second.total(), info.observed) < 0.01; });
  for (int32_t cpu = 0; cpu < std::min(info.cpus, kMostCpus); ++cpu) by_number[cpu];
  std::vector<std::pair<int32_t, MachineTime>> cpus(by_number.begin(), by_number.end());
  std::ranges::stable_partition(cpus, [](const auto& cpu) { return cpu.first >= 0; });

  const int most_rows = std::max(1, size.rows / 6);
  const int across = std::max(2, (static_cast<int>(cpus.size()) + most_rows - 1) / most_rows);
  const int width = size.columns / across;
  const size_t in_line = width >= kLeastWidth ? across : std::max(1, size.columns - kLabelWidth);
  std::vector<ScreenLine> lines;
  for (size_t place = 0; place < cpus.size(); ++place) {
    const auto& [cpu, time] = cpus[place];
    const double fullness = Fullness(time.total(), info.observed);
    const Cell number = {cpu < 0 ? "?" : std::to_string(cpu), Ink::kAccent, 3, true};
    if (width >= kLeastWidth) {
      ScreenLine& line = place % in_line == 0 ? lines.emplace_back() : lines.back();
      line.cells.push_back(number);
      AddMeter(line, time, info.observed, width - kTextWidth);
      line.cells.push_back(
          {fmt::format("{:3.0f}%",
                       100 * (cpu < 0 ? Seconds(Duration(time.total())) / Seconds(info.observed) : fullness)),
           Ink::kPlain, 5});
    } else if (cpu >= 0) {
      if (place % in_line == 0) lines.push_back({{{number.text + "+", Ink::kAccent, kLabelWidth}}});
      lines.back().cells.push_back(
          {std::to_string(std::min(9, static_cast<int>(10 * fullness))), fullness < 0.1 ? Ink::kQuiet : Ink::kUser});
    }
  }
  return lines;
}

ScreenLine CostLine(const Status& status, double own_cpus) {
  const Health& health = status.health;
  int64_t lost = 0;
  for (const auto& [reason, count] : health.samples_lost) lost += count;
  ScreenLine line = {{{"Cost", Ink::kAccent, kLabelWidth},
                      {fmt::format("{:.2f}% of a CPU  {}  {} Hz  ", 100 * own_cpus, FormatSize(health.memory_bytes),
                                   health.frequency)},
                      {fmt::format("{} lost  ", FormatCount(lost)), lost > 0 ? Ink::kAlarm : Ink::kPlain}}};
  if (health.paused) {
    line.cells.push_back({"collection is paused", Ink::kAlarm});
  } else if (!health.limited.empty()) {
    line.cells.push_back({Printable(health.limited.front()), Ink::kAlarm});
  } else if (health.user_stacks > 0) {
    line.cells.push_back(
        {fmt::format("{} of stacks complete", FormatShare(health.stacks_complete, health.user_stacks))});
  }
  return line;
}

// The file or the daemon's scope, then the selectors from the command line and the keys.
std::string OriginWords(const TopView& view) {
  const std::optional<Status>& status = view.listing().capture->status;
  std::string words = view.input();
  if (status) words = status->scope_cgroups.empty() ? "machine" : "the daemon's scope";
  return words + SelectorWords(view.levels().front().question.selection);
}

ScreenLine PathLine(const TopView& view, int columns) {
  const Listing& listing = view.listing();
  const Sheet sheet = listing.question.sheet;
  std::string total = sheet == Sheet::kGroups ? " " + FormatValue(listing.total, listing.measure) : "";
  if (sheet == Sheet::kProcesses || sheet == Sheet::kStalls) total = fmt::format(" {} in all", listing.rows.size());
  const size_t room = std::max(0, columns - kLabelWidth - static_cast<int>(total.size()));
  // The last steps matter most.
  std::string path;
  for (size_t level = view.levels().size(); level-- > 0;) {
    const std::string step = level == 0 ? OriginWords(view) : view.levels()[level].crumb;
    if (!path.empty() && path.size() + step.size() + (level == 0 ? 3 : 9) > room) {
      path.insert(0, "... > ");
      break;
    }
    path.insert(0, path.empty() ? step : step + " > ");
  }
  return {{{"Of", Ink::kAccent, kLabelWidth}, {path, Ink::kPlain, Cell::kRest}, {total, Ink::kBold}}};
}

}  // namespace

std::vector<ScreenLine> HeaderLines(const TopView& view, const DaemonNews& news, ScreenSize size) {
  const Capture& capture = *view.listing().capture;
  const ProfileInfo& info = capture.profile.info;
  const Sheet sheet = view.listing().question.sheet;
  std::vector<ScreenLine> lines = {TitleLine(view, news, size.columns)};
  const auto add = [&](std::vector<ScreenLine> more) { std::ranges::move(more, std::back_inserter(lines)); };
  if (!IsReport(sheet) && info.measure.IsTime() && info.observed > Duration() && info.cpus > 0) {
    if (sheet == Sheet::kProcesses) add(CpuLines(capture, size));
    add(MachineLines(capture, size.columns));
  }
  if (capture.status) lines.push_back(CostLine(*capture.status, news.own_cpus));
  lines.push_back(PathLine(view, size.columns));
  if (sheet == Sheet::kWhy) add(Wrapped({capture.why.summary, Ink::kBold}, size.columns));
  return lines;
}

}  // namespace profd::cli::tui
