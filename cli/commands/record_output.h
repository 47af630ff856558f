#pragma once

#include <string>

#include "cli/commands/prober.h"
#include "cli/commands/render.h"

namespace profd::cli::commands {

// The file that a recording goes to, and the summary that is printed of it.
class RecordOutput {
 public:
  // An empty path is a new name. `title` is empty for the whole machine.
  static Result<RecordOutput> Open(std::string path, std::string title, TypeChoice type, bool with_command);

  Result<> Save(const Profile& profile) const;

 private:
  FileFormat Format() const { return FormatOfPath(path_).value_or(FileFormat::kPprof); }

  std::string path_;
  std::string title_;
  Selection selection_;
  OutputFile file_;
};

// Says why a command could not be run, and gives the status that a shell would.
int LaunchFailed(const Error& error);

// Makes a recording by probes, from start to end, and gives the status to exit with. `doing` is for the user.
Result<int> RecordByProbes(const ProbePlan& plan, const std::string& path, TypeChoice type, std::string_view doing);

}  // namespace profd::cli::commands
