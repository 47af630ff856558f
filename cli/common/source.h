#pragma once

#include <memory>
#include <optional>
#include <string>

#include "cli/common/client.h"
#include "cli/common/command.h"
#include "cli/common/private_daemon.h"
#include "profd/api/profile_query.h"
#include "profd/profile/profile.h"

namespace profd::cli {

// Where profiles come from: a file, the daemon, or a private daemon.
class ProfileSource {
 public:
  // Reads `input` ("-" is standard input), or else uses the daemon.
  static Result<ProfileSource> Open(const Globals& globals, const std::string& input);
  // The same, but for root it starts a private daemon when none answers on the default socket.
  static Result<ProfileSource> OpenOrStart(const Globals& globals, const std::string& input);

  // The selected profile. A file cannot be cut in time: it is used whole if it touches the range. Thread-safe.
  Result<Profile> Fetch(const ProfileQuery& query) const;
  Result<Top> FetchTop(const TopQuery& query) const;

  // A recording of allocations has no time in it, so there the default type is memory.
  void FitType(Selection& selection) const;

  // From here on, it is like a file that holds the memory of the last selected victim of the OOM killer. `query`
  // becomes one for all of that.
  Result<> NarrowToLastKill(ProfileQuery& query);

  // The next Fetch gives a file's profile away in place of a copy, and a later one reads the file again. That is for
  // one thread, and the answer's dictionary also has names that were not selected.
  void ExpectOneFetch() { gives_away_ = can_read_again_; }

  // Null for a file.
  const DaemonClient* daemon() const { return client_ ? &*client_ : nullptr; }
  bool is_private() const { return private_daemon_ != nullptr; }

 private:
  std::string input_;
  mutable Profile file_;
  bool can_read_again_ = false;
  mutable bool gives_away_ = false;
  mutable bool given_away_ = false;
  std::optional<DaemonClient> client_;
  std::unique_ptr<PrivateDaemon> private_daemon_;
};

}  // namespace profd::cli
