#include <algorithm>
#include <array>

#include "cli/commands/record_output.h"
#include "cli/commands/record_session.h"
#include "cli/commands/record_settings.h"
#include "cli/common/command.h"
#include "profd/base/log.h"

namespace profd::cli::commands {
namespace {

constexpr int32_t kDefaultMaxOverhead = 5;
constexpr int32_t kOverheadNotGiven = -1;

class FuncCommand : public Command {
 public:
  void Declare(Options& options) override {
    options
        .AddText("NAME", "NAME", plan_.name,
                 "A function as profiles name it, or a glob; for a module, also MODULE:NAME")
        .required = true;
    options.AddFlag("-k,--kernel", kernel_, "The function is in the kernel or a module");
    options.AddNumber("-p,--pid", "PID", plan_.pid, "The function is in this running process");
    options.AddDuration("-d,--duration", plan_.duration, "Stop after this long, such as 10s");
    options.AddNumber("--max-overhead", "PERCENT", plan_.max_overhead,
                      "Back off when the probes cost this much of one CPU; 0 is never (5, and 0 for a command)", 0);
    options.AddDuration("--slower-than", plan_.slower_than,
                        "Make a recording of what happens inside calls that take longer");
    options.AddFlag("--json", json_, "Write JSON");
    options.AddText("-o,--output", "FILE", output_, "Write to a file, apart from the command's own output");
    DeclareRecordSettings(options, settings_);
    options.AcceptCommandLine(plan_.command_line);
  }

  Result<int> Run(const Globals&) override {
    const bool with_command = !plan_.command_line.empty();
    if (std::ranges::count(std::array{kernel_, plan_.pid != 0, with_command}, true) != 1) {
      return FailUsage("say where the function is: give one of --kernel, -p PID and -- COMMAND");
    }
    if (plan_.max_overhead == kOverheadNotGiven) plan_.max_overhead = with_command ? 0 : kDefaultMaxOverhead;
    if (plan_.slower_than > Duration()) return RecordSlowCalls();
    if (!settings_.empty())
      return FailUsage("only a recording has those options: add --slower-than, or leave them out");
    plan_.report = json_ ? "json" : "text";
    const auto output = OutputFile::Open(output_);
    PROFD_TRY(output);
    auto prober = Prober::Start(plan_);
    PROFD_TRY(prober);
    if (const auto launched = prober->Launch(); !launched) return LaunchFailed(launched.error());
    if (!with_command) Log(LogLevel::kInfo, "Probing {} {}.", plan_.name, plan_.Length());
    const Result<std::string> report = prober->Collect();
    const Result<> written = report ? output->Write(*report) : Failure(report.error());

    // A fault of ours is no reason to end the user's command.
    if (!written) Log(LogLevel::kError, "{}", written.error().message);
    const int status = prober->Finish(/*end_it=*/false);
    return written ? status : EXIT_FAILURE;
  }

 private:
  Result<int> RecordSlowCalls() {
    if (kernel_) return FailUsage("--slower-than is for functions in a process: give -p PID or -- COMMAND");
    if (json_) return FailUsage("--slower-than writes a recording: leave out --json");
    plan_.report = "slow";
    plan_.recording = settings_;
    plan_.recording->insert(plan_.recording->end(), {"--frequency", std::to_string(RecordPlan().frequency)});
    return RecordByProbes(plan_, output_, TypeChoice::kWall, "Probing " + plan_.name);
  }

  ProbePlan plan_{.max_overhead = kOverheadNotGiven};
  std::vector<std::string> settings_;
  bool kernel_ = false;
  bool json_ = false;
  std::string output_;
};

const Registration<FuncCommand> kFunc("func",
                                      "Count and time the calls of one function, with the probe's cost taken out",
                                      "  sudo profctl func parse_row -- ./loader big.csv\n"
                                      "  sudo profctl func 'Cache::*' -p 1234 -d 10s\n"
                                      "  sudo profctl func handle_request -p 1234 --slower-than 50ms -o slow.pprof\n"
                                      "  sudo profctl func 'mydriver:*_irq' --kernel -d 10s --json\n");

}  // namespace
}  // namespace profd::cli::commands
