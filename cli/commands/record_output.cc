#include "cli/commands/record_output.h"

#include <unistd.h>

#include "cli/commands/top_table.h"
#include "cli/common/command.h"
#include "cli/common/explain.h"
#include "profd/base/calendar.h"
#include "profd/base/file.h"
#include "profd/base/log.h"
#include "profd/base/text.h"
#include "profd/base/units.h"
#include "profd/format/input.h"
#include "profd/format/pprof.h"
#include "profd/query/notes.h"
#include "profd/query/threads.h"

namespace profd::cli::commands {
namespace {

constexpr size_t kSummaryRows = 8;
// As a shell gives them.
constexpr int kNotExecutableStatus = 126;
constexpr int kNotFoundStatus = 127;

// Never the name of a file that is there.
std::string DefaultRecordingName() {
  const std::string stem = FormatLocalTime(WallNow(), "profd-%Y%m%d-%H%M%S");
  std::string name = stem + ".pprof";
  for (int number = 2; access(name.c_str(), F_OK) == 0; ++number) name = fmt::format("{}-{}.pprof", stem, number);
  return name;
}

Result<> Summarise(const Profile& profile, const Selection& selection) {
  Result<Top> top = ComputeTop(profile, {.limit = kSummaryRows}, selection);
  PROFD_TRY(top);
  int64_t samples = 0;
  for (const Sample& sample : profile.samples()) samples += sample.amount.samples;
  Log(LogLevel::kInfo, "{} sample{}: {}", FormatCount(samples), samples == 1 ? "" : "s", Headline(*top));
  for (const std::string& note : NotesOf(top->info, selection.type)) Log(LogLevel::kInfo, "{}", note);

  std::erase_if(top->rows, [](const TopRow& row) { return row.self == 0; });
  if (top->rows.empty()) return {};
  std::ignore =
      WriteAll(STDERR_FILENO, "standard error", "\n" + TopTable(*top, GroupKey::kFunction, selection.type) + "\n");
  return {};
}

// A table of CPU time alone would mislead about a program that spent its life waiting.
void PointToWaits(const Profile& profile) {
  ThreadTotals sum;
  for (const ThreadRow& row : profile.threads()) {
    if (profile.names[row.task].kind == TaskKind::kUser) sum += row.totals;
  }
  if (sum.cpu >= profile.info.observed / 2 || sum.runnable + sum.blocked <= sum.cpu) return;
  Log(LogLevel::kInfo,
      "It mostly waited: its threads were blocked for {} and runnable for {}. --type offcpu shows where.",
      FormatDuration(sum.blocked), FormatDuration(sum.runnable));
}

}  // namespace

Result<RecordOutput> RecordOutput::Open(std::string path, std::string title, TypeChoice type, bool with_command) {
  if (path == "-" && with_command) return FailUsage("the command keeps standard output for itself: give -o a file");
  RecordOutput output;
  output.path_ = path.empty() ? DefaultRecordingName() : std::move(path);
  output.title_ = std::move(title);
  output.selection_.type = type;
  PROFD_TRY(Assign(output.file_, OpenOutput(output.path_, output.Format())));
  return output;
}

Result<> RecordOutput::Save(const Profile& profile) const {
  auto selected = Select(profile, selection_);
  PROFD_TRY(selected);
  const bool is_recording = Format() == FileFormat::kPprof;
  const bool is_trace = Format() == FileFormat::kTrace;
  const auto drawn = is_trace ? Select(profile, ForFormat(selection_, Format(), true)) : Profile();
  PROFD_TRY(drawn);
  const auto threads = Format() == FileFormat::kHtml ? Select(profile, ForThreads(selection_)) : Profile();
  PROFD_TRY(threads);
  const auto draw = [&](const WritePiece& write) {
    return Render(is_trace ? *drawn : *selected, Format(),
                  {.title = title_, .selection = selection_, .thread_table = &*threads}, write);
  };
  const std::string bytes = is_recording ? WritePprof(profile) : Joined(draw);
  PROFD_TRY(file_.Write(bytes));

  PROFD_TRY(Summarise(*selected, selection_));
  if (!title_.empty() && selection_.type == TypeChoice::kCpu) PointToWaits(profile);
  if (path_ == "-") return {};
  const std::string_view type = selection_.type == TypeChoice::kWall ? " --type wall" : "";
  Log(LogLevel::kInfo, "Wrote {} ({}).{}", path_, FormatSize(static_cast<int64_t>(bytes.size())),
      is_recording ? fmt::format(" Explore it with `profctl top --input {}{}`.", ShellWord(path_), type) : "");
  return {};
}

int LaunchFailed(const Error& error) {
  Log(LogLevel::kError, "{}", error.message);
  return error.code == ENOENT ? kNotFoundStatus : kNotExecutableStatus;
}

Result<int> RecordByProbes(const ProbePlan& plan, const std::string& path, TypeChoice type, std::string_view doing) {
  const bool with_command = !plan.command_line.empty();
  const auto output = RecordOutput::Open(
      path, with_command ? plan.command_line.front() : fmt::format("process {}", plan.pid), type, with_command);
  PROFD_TRY(output);
  auto prober = Prober::Start(plan);
  PROFD_TRY(prober);
  if (!with_command || isatty(STDERR_FILENO) != 0) Log(LogLevel::kInfo, "{} {}.", doing, plan.Length());
  if (const auto launched = prober->Launch(); !launched) return LaunchFailed(launched.error());
  const Result<std::string> report = prober->Collect();
  const Result<Profile> profile = report ? ReadProfile(*report) : Failure(report.error());
  const Result<> saved = profile ? output->Save(*profile) : Failure(profile.error());
  // A fault of ours is no reason to end the user's command.
  if (!saved) Log(LogLevel::kError, "{}", saved.error().message);
  const int status = prober->Finish(saved && plan.ends_command);
  return saved ? status : EXIT_FAILURE;
}

}  // namespace profd::cli::commands
