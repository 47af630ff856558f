#include "profd/api/status.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "cli/commands/health_words.h"
#include "cli/common/client.h"
#include "cli/common/command.h"
#include "profd/base/calendar.h"
#include "profd/base/text.h"
#include "profd/base/units.h"

namespace profd::cli::commands {
namespace {

std::string StatusLine(std::string_view title, std::string_view text) {
  return fmt::format("{:<11}{}\n", title, Printable(text));
}

std::string DescribeScope(const Status& status) {
  if (status.scope_pid != 0) return fmt::format("process {} and its descendants", status.scope_pid);
  if (status.scope_cgroups.empty()) return "the whole machine";
  return fmt::format("{}, and kernel threads", fmt::join(status.scope_cgroups, ", "));
}

std::string CollectionLines(const Status& status, const Globals& globals) {
  const Health& health = status.health;
  const std::string lost = Breakdown(health.samples_lost);
  std::string text = StatusLine(
      "Daemon", fmt::format("profd {}, pid {}, up {}", status.version, status.pid, FormatDuration(status.uptime)));
  text +=
      StatusLine("Sampling", health.paused ? fmt::format("paused: `sudo {} resume` starts it again", globals.Profctl())
                                           : fmt::format("{} Hz on {} CPUs", health.frequency, health.cpus));
  text += StatusLine("Scope", DescribeScope(status));
  text +=
      StatusLine("Samples", fmt::format("{} taken, {} reported, {}; {} stacks of waits",
                                        FormatCount(health.samples_taken), FormatCount(health.samples_reported),
                                        lost.empty() ? "none lost" : "lost: " + lost, FormatCount(health.wait_stacks)));
  text +=
      StatusLine("Cost", fmt::format("{} of CPU ({:.3f}% of one core), {} of memory", FormatDuration(health.own_cpu),
                                     100 * Seconds(health.own_cpu) / std::max(Seconds(status.uptime), 1e-3),
                                     FormatSize(health.memory_bytes)));
  for (const std::string& limit : health.limited) text += StatusLine("Limited", limit);
  if (const std::string incidents = Breakdown(health.incidents); !incidents.empty()) {
    text += StatusLine("Incidents", incidents);
  }
  return text;
}

std::string StackLines(const Health& health) {
  if (health.user_stacks == 0) return StatusLine("Stacks", "no user stacks yet");
  std::string text = StatusLine(
      "Stacks", fmt::format("{} complete, {} named, of {}", FormatShare(health.stacks_complete, health.user_stacks),
                            FormatShare(health.stacks_named, health.user_stacks), FormatCount(health.user_stacks)));
  if (const std::string cut = Breakdown(health.stacks_cut); !cut.empty()) text += StatusLine("", "cut: " + cut);
  for (const BinaryGap& gap : health.binary_gaps) {
    text += StatusLine("", DescribeGap(gap));
    if (!gap.fix.empty()) text += StatusLine("", "  fix: " + gap.fix);
  }
  return text;
}

std::string StoreLines(const StoreStatus& store) {
  const std::string place = store.path.empty() ? "in memory only"
                                               : fmt::format("{} of {} in {}", FormatSize(store.bytes),
                                                             FormatSize(store.max_bytes), store.path);
  return StatusLine("History", place + (store.oldest == WallTime{} ? "" : ", from " + FormatLocalTime(store.oldest))) +
         (store.problem.empty() ? "" : StatusLine("", store.problem));
}

std::string PushLines(const PushStatus& push) {
  if (push.url.empty()) return "";
  return StatusLine("Push",
                    fmt::format("{}: {} sent, {} failed, {} dropped, {} queued", push.url, FormatCount(push.sent),
                                FormatCount(push.failed), FormatCount(push.dropped), FormatSize(push.queued_bytes))) +
         (push.problem.empty() ? "" : StatusLine("", push.problem));
}

std::string FeatureLines(const std::vector<Feature>& features) {
  std::string text;
  for (const Feature& feature : features) {
    text += StatusLine(text.empty() ? "Features" : "",
                       fmt::format("{:<4}{}{}{}", feature.available ? "yes" : "no", feature.name,
                                   feature.detail.empty() ? "" : ": ", feature.detail));
  }
  return text;
}

class StatusCommand : public Command {
 public:
  void Declare(Options& options) override { options.AddFlag("--json", json_, "Print JSON"); }

  Result<int> Run(const Globals& globals) override {
    const auto status = DaemonClient(globals.socket).GetStatus();
    PROFD_TRY(status);
    PROFD_TRY(Print(json_ ? StatusToJson(*status)
                          : CollectionLines(*status, globals) + StackLines(status->health) + StoreLines(status->store) +
                                PushLines(status->push) + FeatureLines(status->health.features)));
    return 0;
  }

 private:
  bool json_ = false;
};

const Registration<StatusCommand> kStatus("status", "Show what the daemon collects, misses and costs",
                                          "  profctl status\n"
                                          "  profctl status --json\n");

}  // namespace
}  // namespace profd::cli::commands
