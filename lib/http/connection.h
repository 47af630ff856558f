#pragma once

#include <atomic>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <memory>
#include <mutex>
#include <optional>

#include "profd/http/server.h"

namespace profd {

// How other threads reach the server's, for as long as it runs.
class HttpMailbox {
 public:
  explicit HttpMailbox(boost::asio::io_context& context) : context_(&context) {}
  void Post(std::function<void()> task);
  void Close();

 private:
  std::mutex mutex_;
  boost::asio::io_context* context_;
};

// What the connections of one server share.
struct HttpService {
  HttpHandler handler;
  HttpLimits limits;
  std::shared_ptr<HttpMailbox> mailbox;
  std::function<void()> enforce_limits;
};

// One client. Its pending operations own it. For the server's thread alone.
class HttpConnection : public std::enable_shared_from_this<HttpConnection> {
 public:
  using Socket = boost::asio::generic::stream_protocol::socket;

  HttpConnection(Socket socket, const HttpService& service);

  void ReadRequest();
  void Respond(HttpResponse response);
  void Close();

  bool open() const { return socket_.is_open(); }
  // When the client last did its part. The far future while it is waiting for us.
  MonoTime silent_since() const { return silent_since_; }
  size_t held_bytes() const { return body_.size(); }

 private:
  void Parse();
  void Receive();
  void Dispatch();
  void Refuse(int status, std::string_view message);
  void Transmit();
  void FinishResponse();
  void Drain();
  void AwaitClient();

  Socket socket_;
  const HttpService& service_;
  boost::asio::steady_timer deadline_;
  MonoTime silent_since_;
  std::shared_ptr<std::atomic<bool>> closed_ = std::make_shared<std::atomic<bool>>(false);

  boost::beast::flat_buffer received_;
  std::optional<boost::beast::http::request_parser<boost::beast::http::empty_body>> parser_;
  bool keep_alive_ = false;
  bool head_only_ = false;

  std::string head_;
  std::string body_;
  size_t sent_ = 0;
};

}  // namespace profd
