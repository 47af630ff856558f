#include "daemon/serve/control_socket.h"

#include <grp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <filesystem>

#include "profd/base/log.h"

namespace profd::serve {
namespace {

constexpr const char* kSocketGroup = "profd";

UniqueFd NewUnixSocket() { return UniqueFd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)); }

Failure CannotListen(const std::string& path, int code) {
  const Error error = FailErrno("cannot listen on " + path, code).value();
  return Fail("{}{}", error.message, code == EACCES ? "; profd needs root: start it with sudo, or as a service" : "");
}

Result<> RemoveStaleSocket(const std::string& path, const sockaddr_un& address) {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0) return {};
  if (!S_ISSOCK(status.st_mode)) return Fail("{} exists and is not a socket; remove it, or set another socket", path);
  const UniqueFd probe = NewUnixSocket();
  if (connect(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0 || errno == EAGAIN) {
    return Fail("another profd is already running on {}; use that one, stop it, or set another socket", path);
  }
  if (errno != ECONNREFUSED || unlink(path.c_str()) != 0) return CannotListen(path, errno);
  return {};
}

}  // namespace

Result<UniqueFd> ListenControlSocket(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof(address.sun_path)) return CannotListen(path, ENAMETOOLONG);
  path.copy(address.sun_path, path.size());

  const std::filesystem::path directory = std::filesystem::path(path).parent_path();
  std::error_code error;
  if (std::filesystem::create_directories(directory, error)) chmod(directory.c_str(), 0755);
  if (error) return CannotListen(path, error.value());
  PROFD_TRY(RemoveStaleSocket(path, address));

  // Nobody can connect before listen, so the mode is right from the first moment that it matters.
  UniqueFd listener = NewUnixSocket();
  if (bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0) {
    return CannotListen(path, errno);
  }
  const group* readers = getgrnam(kSocketGroup);
  if (readers != nullptr && lchown(path.c_str(), -1, readers->gr_gid) != 0) {
    Log(LogLevel::kWarning, "{} cannot be given to the group {}, whose members will be refused", path, kSocketGroup);
  }
  if (chmod(path.c_str(), 0660) != 0 || listen(listener.get(), SOMAXCONN) != 0) return CannotListen(path, errno);
  return listener;
}

}  // namespace profd::serve
