#include "tests/support/net.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "profd/base/unique_fd.h"
#include "tests/support/check.h"

namespace profd::test {
namespace {

UniqueFd StreamSocket(int family) {
  return UniqueFd(CheckCall(socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket"));
}

sockaddr_in LoopbackAddress(int port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

}  // namespace

int FreePort() {
  const UniqueFd probe = StreamSocket(AF_INET);
  sockaddr_in address = LoopbackAddress(0);
  socklen_t size = sizeof address;
  CheckCall(bind(probe.get(), reinterpret_cast<sockaddr*>(&address), size), "bind");
  CheckCall(getsockname(probe.get(), reinterpret_cast<sockaddr*>(&address), &size), "getsockname");
  return ntohs(address.sin_port);
}

bool PortAnswers(int port) {
  const sockaddr_in address = LoopbackAddress(port);
  return connect(StreamSocket(AF_INET).get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

bool SocketAnswers(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  return connect(StreamSocket(AF_UNIX).get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

}  // namespace profd::test
