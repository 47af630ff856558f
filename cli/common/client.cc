#include "cli/common/client.h"

#include <grp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "profd/api/reports.h"
#include "profd/base/file.h"
#include "profd/base/unique_fd.h"
#include "profd/base/units.h"
#include "profd/format/input.h"
#include "profd/http/response.h"

namespace profd::cli {
namespace {

// A week of history, or the end of a long recording, can take a while.
constexpr Duration kProfilePatience = std::chrono::minutes(2);

// A daemon that was started by hand may have found no group to give its socket to.
std::string GroupAdvice(const std::string& path) {
  struct stat status{};
  const group* owner = stat(path.c_str(), &status) == 0 && status.st_gid != 0 ? getgrgid(status.st_gid) : nullptr;
  if (owner == nullptr) return "";
  return fmt::format(", or join the group with `sudo usermod -aG {} $USER` and log in again", owner->gr_name);
}

Failure ConnectionError(const std::string& path, Duration patience, int code) {
  switch (code) {
    case ENOENT:
    case ECONNREFUSED:
      return FailWith(code,
                      "no daemon is listening on {}: start it with `sudo systemctl start profd`, name its socket with "
                      "--socket, or do without it by `sudo profctl record`",
                      path);
    case EACCES:
    case EPERM:
      return FailWith(code, "no permission to use {}: use sudo{}", path, GroupAdvice(path));
    case EAGAIN:
      return FailWith(code, "the daemon on {} has not answered in {}: see whether it is stopped or overloaded", path,
                      FormatDuration(patience));
    case EPIPE:
    case ECONNRESET:
      return FailWith(code, "the daemon on {} hung up before it had answered: see its log", path);
    default:
      return FailErrno(path, code);
  }
}

Result<UniqueFd> Connect(const std::string& path, Duration patience) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.empty() || path.size() >= sizeof(address.sun_path)) {
    return Fail("'{}' cannot be a socket: the path must have 1 to {} bytes", path, sizeof(address.sun_path) - 1);
  }
  path.copy(address.sun_path, path.size());
  UniqueFd connection(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!connection) return FailErrno("socket");
  const int64_t microseconds = patience / std::chrono::microseconds(1);
  const timeval timeout{.tv_sec = microseconds / 1'000'000, .tv_usec = microseconds % 1'000'000};
  for (const int direction : {SO_RCVTIMEO, SO_SNDTIMEO}) {
    setsockopt(connection.get(), SOL_SOCKET, direction, &timeout, sizeof(timeout));
  }
  if (TEMP_FAILURE_RETRY(connect(connection.get(), reinterpret_cast<sockaddr*>(&address), sizeof(address))) != 0) {
    return ConnectionError(path, patience, errno);
  }
  return connection;
}

// The daemon closes the connection after its answer, so a client this small is enough, and loads no TLS library.
template <typename Answer>
Result<Answer> Exchange(const std::string& socket, std::string_view method, std::string_view path,
                        const Parameters& parameters, Duration patience, Result<Answer> (*parse)(std::string_view)) {
  const auto connection = Connect(socket, patience);
  PROFD_TRY(connection);
  const std::string request =
      fmt::format("{} {}{}{} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Length: 0\r\n\r\n", method,
                  path, parameters.empty() ? "" : "?", EncodeParameters(parameters));
  if (TEMP_FAILURE_RETRY(send(connection->get(), request.data(), request.size(), MSG_NOSIGNAL)) < 0) {
    return ConnectionError(socket, patience, errno);
  }
  const auto bytes = ReadAll(connection->get(), "the daemon's answer", kMaxInputBytes);
  if (!bytes && bytes.error().code != EFBIG) return ConnectionError(socket, patience, bytes.error().code);
  PROFD_TRY(bytes);
  Result<Answer> answer = parse(*bytes);
  if (answer || answer.error().code == 0) return answer;
  if (answer.error().code == EPROTO) return Fail("what listens on {} is not profd", socket);
  return ConnectionError(socket, patience, answer.error().code);
}

}  // namespace

Result<std::string> DaemonClient::Get(std::string_view path, const Parameters& parameters, Duration patience) const {
  return Exchange(socket_, "GET", path, parameters, patience, ResponseBody);
}

Result<std::string> DaemonClient::Post(std::string_view path, const Parameters& parameters, Duration patience) const {
  return Exchange(socket_, "POST", path, parameters, patience, ResponseBody);
}

HttpResponse DaemonClient::Relay(std::string_view path, const Parameters& parameters, Duration patience) const {
  Result<HttpResponse> response = Exchange(socket_, "GET", path, parameters, patience, ParseResponse);
  if (response) return std::move(*response);
  if (Absent()) return HttpError(503, "The daemon is not running.");
  return HttpError(503, response.error().message);
}

Result<Profile> DaemonClient::GetProfile(const ProfileQuery& query) const {
  const auto body = Get("/v1/profile", ToParameters(query), kProfilePatience);
  PROFD_TRY(body);
  auto profile = ReadProfile(*body);
  if (!profile) return Fail("cannot read the daemon's answer: {}", profile.error().message);
  return profile;
}

Result<Top> DaemonClient::GetTop(const TopQuery& query) const {
  const auto body = Get("/v1/top", ToParameters(query), kProfilePatience);
  PROFD_TRY(body);
  auto top = TopFromJson(*body);
  if (!top) return Fail("cannot read the daemon's answer: {}", top.error().message);
  return top;
}

Result<Status> DaemonClient::GetStatus() const {
  const auto body = Get("/v1/status");
  PROFD_TRY(body);
  return StatusFromJson(*body);
}

bool DaemonClient::Absent() const {
  const auto connection = Connect(socket_, kPatience);
  return !connection && (connection.error().code == ENOENT || connection.error().code == ECONNREFUSED);
}

int32_t DaemonClient::Pid() const {
  ucred peer{};
  socklen_t size = sizeof(peer);
  if (const auto connection = Connect(socket_, kPatience))
    getsockopt(connection->get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer.pid;
}

}  // namespace profd::cli
