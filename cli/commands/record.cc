#include <algorithm>

#include "cli/commands/record_output.h"
#include "cli/commands/record_session.h"
#include "cli/commands/record_settings.h"
#include "cli/common/command.h"
#include "profd/base/log.h"

namespace profd::cli::commands {
namespace {

// A process that is recorded through probes runs slower, so that does not go on by an oversight.
constexpr Duration kDefaultHeapLength = std::chrono::seconds(30);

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
    options.AddChoice<TypeChoice>("--type", "TYPE", type_,
                                  "The time to summarise and draw (cpu); pprof holds every type");
    options.AddFlag("--heap", heap_, "Record one process's live allocations, to find a leak; with -p, for 30s");
    DeclareRecordSettings(options, plan_.settings);
    options.AcceptCommandLine(plan_.command_line);
  }

  Result<int> Run(const Globals&) override {
    const auto targets = {plan_.pid != 0, !plan_.cgroup.empty(), !plan_.command_line.empty()};
    if (std::ranges::count(targets, true) > 1) return FailUsage("give only one of -p, --cgroup and a command");
    if (!plan_.event.empty() && type_ == TypeChoice::kWall) {
      return FailUsage("events cannot be added to waiting time: leave out -e or --type wall");
    }
    if (heap_) return RecordHeap();
    const auto output =
        RecordOutput::Open(output_, Title(), type_.value_or(TypeChoice::kCpu), !plan_.command_line.empty());
    PROFD_TRY(output);

    auto session = RecordSession::Start(plan_);
    PROFD_TRY(session);
    if (const auto launched = session->Launch(); !launched) return LaunchFailed(launched.error());
    const auto profile = session->Collect();
    const Result<> saved = profile ? output->Save(*profile) : Failure(profile.error());
    // A fault of ours is no reason to end the user's command.
    if (!saved) Log(LogLevel::kError, "{}", saved.error().message);
    const int status = session->Finish();
    return saved ? status : EXIT_FAILURE;
  }

 private:
  std::string Title() const {
    if (plan_.pid != 0) return fmt::format("process {}", plan_.pid);
    return plan_.command_line.empty() ? plan_.cgroup : plan_.command_line.front();
  }

  Result<int> RecordHeap() const {
    if (plan_.pid == 0 && plan_.command_line.empty())
      return FailUsage("--heap records one process: give -p or a command");
    if (!plan_.event.empty() || plan_.frequency != RecordPlan().frequency ||
        type_.value_or(TypeChoice::kMemory) != TypeChoice::kMemory) {
      return FailUsage("--heap records only allocations: leave out -e, -F and --type");
    }
    const bool by_default = plan_.pid != 0 && plan_.duration == Duration();
    return RecordByProbes({.name = "malloc",
                           .pid = plan_.pid,
                           .command_line = plan_.command_line,
                           .duration = by_default ? kDefaultHeapLength : plan_.duration,
                           .ends_command = plan_.duration != Duration(),
                           .report = "heap",
                           .recording = plan_.settings},
                          output_, TypeChoice::kMemory,
                          "Probing the allocator, which adds microseconds to each allocation and free,");
  }

  RecordPlan plan_;
  std::string output_;
  std::optional<TypeChoice> type_;
  bool heap_ = false;
};

const Registration<RecordCommand> kRecord(
    "record", "Profile a command (after --), a process, a cgroup or the whole machine, with no daemon",
    "  sudo profctl record -- make -j8\n"
    "  sudo profctl record -p 1234 -d 30s -o server.pprof\n"
    "  sudo profctl record -d 10s -o machine.html\n"
    "  sudo profctl record --heap -p 1234 -o heap.pprof\n"
    "  sudo profctl record -e page-faults -- ./loader big.csv\n");

}  // namespace
}  // namespace profd::cli::commands
