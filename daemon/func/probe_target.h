#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "daemon/func/probe_tables.h"
#include "daemon/func/timing.h"

namespace profd::func {

// The functions that are being timed, in the kernel or in processes. Each counts into the slot of its index.
class ProbeTarget {
 public:
  virtual ~ProbeTarget() = default;

  virtual Result<> Attach() = 0;
  virtual void Detach() = 0;
  // Called often while the probes are on.
  virtual void Adapt(std::span<const ProbeCounts> /*counts*/) {}
  // Follows processes as they come and go, which can add functions. False once no more calls can be seen.
  virtual bool KeepUp() { return true; }
  // Readable when that is urgent, or -1.
  virtual int fd() const { return -1; }
  // After the last Detach: adds the callers, and what is known of the probes' cost.
  virtual void Complete(std::span<FunctionMeasurement> measurements) = 0;
  virtual std::string WhyNoFunctions();

  ProbeTables& tables() { return tables_; }
  const std::vector<ProbedFunction>& functions() const { return functions_; }
  // What the counts leave out.
  const std::vector<std::string>& notes() const { return notes_; }

 protected:
  explicit ProbeTarget(ProbeTables tables) : tables_(std::move(tables)) {}
  // Keeps it once.
  void Note(const std::string& note);

  ProbeTables tables_;
  std::vector<ProbedFunction> functions_;
  std::vector<std::string> notes_;
};

enum class ProbePurpose : uint8_t { kTiming, kSlowCalls };

// `glob` may start with "MODULE:".
Result<std::unique_ptr<ProbeTarget>> FindKernelFunctions(const std::string& glob);
// `held` is a command that waits to exec. It has no functions until it has done so.
Result<std::unique_ptr<ProbeTarget>> FindUserFunctions(const std::string& glob, int32_t pid, bool held,
                                                       ProbePurpose purpose);

// "; near matches: a, b", or nothing.
std::string NearMatchesText(const std::vector<std::string>& names);
std::string TooManyMatchesText(const std::string& glob, const std::vector<std::string>& names);

}  // namespace profd::func
