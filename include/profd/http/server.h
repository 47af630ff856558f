#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "profd/base/clock.h"
#include "profd/base/file.h"
#include "profd/base/result.h"
#include "profd/base/unique_fd.h"
#include "profd/http/message.h"

namespace profd {

// The way back to one client. Usable from any thread, also after the server has gone.
class HttpReply {
 public:
  virtual ~HttpReply() = default;
  // Call once. A reply that is dropped unsent answers 503.
  virtual void Send(HttpResponse response) = 0;
  // True once the client is known to have hung up.
  virtual bool Abandoned() const = 0;
};

// Runs on the server's only thread, so it hands slow work, and the reply, to another (profd/base/worker.h).
using HttpHandler = std::function<void(const HttpRequest&, std::shared_ptr<HttpReply>)>;

// Past either of the first two limits, the client that has been silent for longest is dropped.
struct HttpLimits {
  size_t connections = 256;
  size_t unsent_bytes = 4 * kMiB;                // of all responses together, apart from the largest
  Duration patience = std::chrono::seconds(30);  // for a whole request, and for progress in reading a response
};

// Serves HTTP/1.1 on a listening socket, on a thread of its own, until it is destroyed.
class HttpServer {
 public:
  HttpServer(UniqueFd listener, HttpHandler handler, HttpLimits limits = {});
  ~HttpServer();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

struct TcpAddress {
  std::string host;   // an IPv4 or IPv6 address
  uint16_t port = 0;  // 0 takes any free one
  bool operator==(const TcpAddress&) const = default;
};

// "127.0.0.1:14099", "[::1]:14099", "localhost:14099", or ":14099" for every IPv4 interface.
Result<TcpAddress> ParseTcpAddress(std::string_view text);
std::string FormatTcpAddress(const TcpAddress& address);

Result<UniqueFd> ListenTcp(const TcpAddress& address);
uint16_t ListeningPort(const UniqueFd& listener);

}  // namespace profd
