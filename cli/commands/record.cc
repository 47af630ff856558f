#include <unistd.h>

#include <algorithm>

#include "cli/commands/record_session.h"
#include "cli/commands/record_settings.h"
#include "cli/commands/render.h"
#include "cli/commands/top_table.h"
#include "cli/common/command.h"
#include "cli/common/explain.h"
#include "profd/base/calendar.h"
#include "profd/base/file.h"
#include "profd/base/log.h"
#include "profd/base/text.h"
#include "profd/base/units.h"
#include "profd/format/pprof.h"
#include "profd/query/notes.h"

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
  Log(LogLevel::kInfo, "{} samples: {}", FormatCount(samples), Headline(*top));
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

class RecordCommand : public Command {
 public:
  void Declare(Options& options) override {
    options.AddNumber("-F,--frequency", "HZ", plan_.frequency, "Samples a second on each CPU (997)");
    options.AddText("-e,--event", "EVENT", plan_.event,
                    "Take stacks by page-faults, context-switches, cycles or the like");
    options.AddDuration("-d,--duration", plan_.duration, "Stop after this long, such as 30s");
    options.AddNumber("-p,--pid", "PID", plan_.pid, "Record this process and its descendants");
    options.AddText("--cgroup", "PATH", plan_.cgroup, "Record this cgroup and those below it");
    options.AddText("-o,--output", "FILE", output_, "profd-DATE-TIME.pprof; or .html, .svg, .folded, .json or .trace");
    options.AddChoice<TypeChoice>("--type", "TYPE", selection_.type,
                                  "The time to summarise and draw (cpu); pprof holds every type");
    DeclareRecordSettings(options, plan_.settings);
    options.AcceptCommandLine(plan_.command_line);
  }

  Result<int> Run(const Globals&) override {
    const auto targets = {plan_.pid != 0, !plan_.cgroup.empty(), !plan_.command_line.empty()};
    if (std::ranges::count(targets, true) > 1) return FailUsage("give only one of -p, --cgroup and a command");
    if (!plan_.event.empty() && selection_.type == TypeChoice::kWall) {
      return FailUsage("events cannot be added to waiting time: leave out -e or --type wall");
    }
    if (output_ == "-" && !plan_.command_line.empty()) {
      return FailUsage("the command keeps standard output for itself: give -o a file");
    }
    if (output_.empty()) output_ = DefaultRecordingName();
    const auto output = OpenOutput(output_, Format());
    PROFD_TRY(output);

    auto session = RecordSession::Start(plan_);
    PROFD_TRY(session);
    if (const auto launched = session->Launch(); !launched) {
      Log(LogLevel::kError, "{}", launched.error().message);
      return launched.error().code == ENOENT ? kNotFoundStatus : kNotExecutableStatus;
    }
    const auto profile = session->Collect();
    const Result<> saved = profile ? Save(*profile, *output) : Failure(profile.error());
    // A fault of ours is no reason to end the user's command.
    if (!saved) Log(LogLevel::kError, "{}", saved.error().message);
    const int status = session->Finish();
    return saved ? status : EXIT_FAILURE;
  }

 private:
  FileFormat Format() const { return FormatOfPath(output_).value_or(FileFormat::kPprof); }

  std::string Title() const {
    if (plan_.pid != 0) return fmt::format("process {}", plan_.pid);
    return plan_.command_line.empty() ? plan_.cgroup : plan_.command_line.front();
  }

  Result<> Save(const Profile& profile, const OutputFile& output) const {
    auto selected = Select(profile, selection_);
    PROFD_TRY(selected);
    const bool is_recording = Format() == FileFormat::kPprof;
    const bool is_trace = Format() == FileFormat::kTrace;
    const auto drawn = is_trace ? Select(profile, ForFormat(selection_, Format(), true)) : Profile();
    PROFD_TRY(drawn);
    const std::string bytes =
        is_recording ? WritePprof(profile)
                     : Render(is_trace ? *drawn : *selected, Format(), {.title = Title(), .selection = selection_});
    PROFD_TRY(output.Write(bytes));

    PROFD_TRY(Summarise(*selected, selection_));
    if (!Title().empty() && selection_.type == TypeChoice::kCpu) PointToWaits(profile);
    if (output_ == "-") return {};
    Log(LogLevel::kInfo, "Wrote {} ({}).{}", output_, FormatSize(static_cast<int64_t>(bytes.size())),
        is_recording ? fmt::format(" Explore it with `profctl top --input {}`.", ShellWord(output_)) : "");
    return {};
  }

  RecordPlan plan_;
  std::string output_;
  Selection selection_;
};

const Registration<RecordCommand> kRecord(
    "record", "Profile a command (after --), a process, a cgroup or the whole machine, with no daemon",
    "  sudo profctl record -- make -j8\n"
    "  sudo profctl record -p 1234 -d 30s -o server.pprof\n"
    "  sudo profctl record -d 10s -o machine.html\n"
    "  sudo profctl record -e page-faults -- ./loader big.csv\n");

}  // namespace
}  // namespace profd::cli::commands
