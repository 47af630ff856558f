#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "profd/api/profile_query.h"
#include "profd/api/status.h"
#include "profd/base/result.h"
#include "profd/base/url.h"
#include "profd/http/message.h"
#include "profd/profile/profile.h"

namespace profd::cli {

// Speaks the control API. Each request has a connection of its own, so it is thread-safe and outlives a restart.
class DaemonClient {
 public:
  static constexpr Duration kPatience = std::chrono::seconds(30);

  explicit DaemonClient(std::string socket) : socket_(std::move(socket)) {}

  // Each gives the body, or the daemon's own message as the error. `patience` bounds each silence.
  Result<std::string> Get(std::string_view path, const Parameters& parameters = {},
                          Duration patience = kPatience) const;
  Result<std::string> Post(std::string_view path, const Parameters& parameters = {},
                           Duration patience = kPatience) const;
  // The daemon's answer to a GET, whatever its status, to pass on to another client. 503 if there is no answer.
  HttpResponse Relay(std::string_view path, const Parameters& parameters, Duration patience) const;

  Result<Profile> GetProfile(const ProfileQuery& query) const;
  Result<Top> GetTop(const TopQuery& query) const;
  Result<Status> GetStatus() const;

  // True if nothing listens on the socket, which a lack of permission does not show.
  bool Absent() const;
  // As our pid namespace numbers the daemon, or 0.
  int32_t Pid() const;

 private:
  std::string socket_;
};

}  // namespace profd::cli
