#include "profd/http/server.h"

#include <pthread.h>
#include <sys/socket.h>

#include <algorithm>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <ranges>
#include <thread>
#include <vector>

#include "lib/http/connection.h"

namespace profd {

class HttpServer::Impl {
 public:
  Impl(UniqueFd listener, HttpHandler handler, HttpLimits limits)
      : service_{std::move(handler), limits, std::make_shared<HttpMailbox>(context_), [this] { EnforceLimits(); }},
        listener_(context_, listener.Release()) {
    listener_.non_blocking(true);
    AwaitClients();
    thread_ = std::thread([this] { context_.run(); });
    pthread_setname_np(thread_.native_handle(), "http");
  }

  ~Impl() {
    service_.mailbox->Post([this] { context_.stop(); });  // after the responses that are on their way
    service_.mailbox->Close();
    thread_.join();
  }

 private:
  static constexpr Duration kAcceptRetry = std::chrono::milliseconds(100);

  void AwaitClients() {
    listener_.async_wait(boost::asio::posix::descriptor_base::wait_read,
                         [this](boost::system::error_code) { Accept(); });
  }

  // Not asio's accept, whose descriptors child processes would inherit.
  void Accept() {
    sockaddr_storage peer{};
    socklen_t size = sizeof(peer);
    const int client = accept4(listener_.native_handle(), reinterpret_cast<sockaddr*>(&peer), &size, SOCK_CLOEXEC);
    if (client < 0 && errno != EAGAIN && errno != ECONNABORTED) {
      retry_.expires_after(kAcceptRetry);
      retry_.async_wait([this](boost::system::error_code) { AwaitClients(); });
      return;
    }
    if (client >= 0) {
      const auto connection = std::make_shared<HttpConnection>(
          HttpConnection::Socket(context_, boost::asio::generic::stream_protocol(peer.ss_family, 0), client), service_);
      connections_.push_back(connection);
      connection->ReadRequest();
      EnforceLimits();
    }
    AwaitClients();
  }

  void EnforceLimits() {
    std::vector<std::shared_ptr<HttpConnection>> open;
    for (const auto& weak : connections_) {
      if (auto connection = weak.lock(); connection && connection->open()) open.push_back(std::move(connection));
    }
    connections_.assign(open.begin(), open.end());
    std::ranges::sort(open, {}, &HttpConnection::silent_since);
    for (size_t i = 0; i + service_.limits.connections < open.size(); ++i) open[i]->Close();

    std::erase_if(open, [](const auto& connection) { return !connection->open() || connection->held_bytes() == 0; });
    // The largest response is not counted, so that a small one cannot push out a download that is going well.
    size_t held = 0;
    size_t largest = 0;
    for (const auto& connection : std::views::reverse(open)) {
      held += connection->held_bytes();
      largest = std::max(largest, connection->held_bytes());
      if (held - largest > service_.limits.unsent_bytes) connection->Close();
    }
  }

  boost::asio::io_context context_{1};
  HttpService service_;
  boost::asio::posix::stream_descriptor listener_;
  boost::asio::steady_timer retry_{context_};
  std::vector<std::weak_ptr<HttpConnection>> connections_;
  std::thread thread_;
};

HttpServer::HttpServer(UniqueFd listener, HttpHandler handler, HttpLimits limits)
    : impl_(std::make_unique<Impl>(std::move(listener), std::move(handler), limits)) {}

HttpServer::~HttpServer() = default;

}  // namespace profd
