#pragma once

#include <map>
#include <memory>
#include <optional>

#include "cli/common/client.h"
#include "profd/api/status.h"
#include "profd/profile/profile.h"
#include "profd/why/stalls.h"
#include "profd/why/why.h"

namespace profd::cli::tui {

// What is on the screen. The first two are tables that are made from a profile, and the rest are reports.
enum class Sheet : uint8_t { kGroups, kProcesses, kStalls, kWhy, kOneStall };

constexpr bool IsReport(Sheet sheet) { return sheet >= Sheet::kStalls; }

// What to ask the daemon for. Tables are selected here, so that drilling down costs the daemon nothing, and a paused
// screen stays true to one profile.
struct CaptureRequest {
  struct Report {
    bool why = false;  // or else stalls
    Selection selection;
    bool operator==(const Report&) const = default;
  };

  Duration length{};
  std::optional<WallTime> until;  // none to follow the present
  bool every_type = false;        // or else CPU time alone
  std::optional<Report> report;   // in place of a profile
  bool operator==(const CaptureRequest&) const = default;
};

// CPU time by where it was spent.
struct MachineTime {
  int64_t user = 0;
  int64_t kernel = 0;
  int64_t kernel_threads = 0;
  int64_t interrupts = 0;
  int64_t not_sampled = 0;
  int64_t total() const { return user + kernel + kernel_threads + interrupts + not_sampled; }
};

// All the tasks of a range of time, or of a file.
struct Capture {
  CaptureRequest request;
  Profile profile;  // for a report, only its info
  MachineTime machine;
  std::map<int32_t, MachineTime> cpus;    // with kNoCpu for time that no sample places
  std::optional<Status> status;           // none for a file
  std::map<int32_t, std::string> owners;  // by pid
  Stalls stalls;
  Why why;
};

using SharedCapture = std::shared_ptr<const Capture>;

Result<SharedCapture> CaptureFromDaemon(const DaemonClient& daemon, const CaptureRequest& request);
SharedCapture CaptureOfFile(Profile profile);
Result<SharedCapture> ReportOnFile(const Profile& file, const CaptureRequest& request);

}  // namespace profd::cli::tui
