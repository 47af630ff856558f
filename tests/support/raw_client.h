#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <string>
#include <string_view>

#include "profd/base/unique_fd.h"
#include "tests/support/check.h"
#include "tests/support/wait.h"

namespace profd::test {

// A connection to a port on loopback that sends whatever it is given, and reads only when told to.
class RawClient {
 public:
  RawClient(int port, std::string_view bytes)
      : socket_(CheckCall(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket")) {
    const timeval patience{.tv_sec = kPatience.count()};
    setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    const sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    CheckCall(connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), "connect");
    Send(bytes);
  }

  void Send(std::string_view bytes) const { send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL); }

  // Until the server hangs up. Throws if it never does.
  std::string ReadAll() const {
    std::string received;
    std::array<char, 16384> chunk{};
    while (true) {
      const ssize_t got = recv(socket_.get(), chunk.data(), chunk.size(), 0);
      if (got == 0 || (got < 0 && errno == ECONNRESET)) return received;
      received.append(chunk.data(), CheckCall(got, "recv"));
    }
  }

 private:
  UniqueFd socket_;
};

// A whole request, after which the server hangs up. Each of `headers` ends in CRLF.
inline std::string RawRequest(const std::string& method_and_target, const std::string& headers = "") {
  return method_and_target + " HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n" + headers + "\r\n";
}

// 0 for anything but an HTTP response.
inline int StatusOf(const std::string& response) {
  return response.starts_with("HTTP/1.1 ") ? std::stoi(response.substr(9, 3)) : 0;
}
inline std::string BodyOf(const std::string& response) { return response.substr(response.find("\r\n\r\n") + 4); }

}  // namespace profd::test
