// The finding that a process died of a fault of its own.

#include <sys/wait.h>

#include <csignal>

#include "lib/why/places.h"
#include "lib/why/service.h"
#include "profd/query/notes.h"

namespace profd::why {
namespace {

constexpr double kCrashWeight = 0.3;

// Other signals are how processes are told to stop.
bool IsCrash(const Event& event) {
  const auto status = static_cast<int>(event.value);
  constexpr std::array kFaults = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGSYS};
  return event.kind == EventKind::kEnd && WIFSIGNALED(status) && std::ranges::count(kFaults, WTERMSIG(status)) != 0;
}

}  // namespace

void CheckCrashes(const Evidence& evidence, Findings& findings) {
  const Profile& profile = evidence.profile;
  std::map<std::string, std::vector<const Event*>> by_command;
  for (const Event& event : profile.events.list()) {
    if (IsCrash(event)) by_command[WhoIs(profile.names, profile.events.KeyOf(event).task).command].push_back(&event);
  }
  for (const auto& [command, crashes] : by_command) {
    const Event& last = **std::ranges::max_element(crashes, {}, &Event::start);
    const Who who = WhoIs(profile.names, profile.events.KeyOf(last).task);
    findings.push_back(
        {.kind = "crash",
         .text =
             fmt::format("{} {} at {}{}.", Describe(who), DescribeEnd(last.value), TimeOfDay(last.start),
                         crashes.size() == 1 ? "" : fmt::format(", the last of at least {} crashes", crashes.size())),
         .pid = who.pid,
         .weight = kCrashWeight,
         .next = {"top", {{"command", command}, {"type", "wall"}}}});
  }
}

}  // namespace profd::why
