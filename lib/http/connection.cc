#include "lib/http/connection.h"

#include <sys/socket.h>

#include <array>
#include <boost/asio/post.hpp>
#include <cctype>

#include "profd/base/text.h"

namespace profd {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using boost::system::error_code;

constexpr size_t kMaxRequestBytes = 16 * kKiB;
constexpr size_t kReadBytes = 2 * kKiB;

class ConnectionReply : public HttpReply {
 public:
  ConnectionReply(std::weak_ptr<HttpConnection> connection, std::shared_ptr<HttpMailbox> mailbox,
                  std::shared_ptr<std::atomic<bool>> closed)
      : connection_(std::move(connection)), mailbox_(std::move(mailbox)), closed_(std::move(closed)) {}
  ~ConnectionReply() override {
    if (!sent_) ConnectionReply::Send(HttpError(503, "the server is stopping"));
  }

  void Send(HttpResponse response) override {
    if (sent_.exchange(true)) return;
    mailbox_->Post([weak = connection_, response = std::move(response)]() mutable {
      if (const auto connection = weak.lock()) connection->Respond(std::move(response));
    });
  }
  bool Abandoned() const override { return *closed_; }

 private:
  std::weak_ptr<HttpConnection> connection_;
  std::shared_ptr<HttpMailbox> mailbox_;
  std::shared_ptr<std::atomic<bool>> closed_;
  std::atomic<bool> sent_ = false;
};

std::optional<uid_t> PeerUid(int socket) {
  ucred peer{};
  socklen_t size = sizeof(peer);
  // A TCP socket answers with the uid -1.
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.uid == static_cast<uid_t>(-1)) return {};
  return peer.uid;
}

HttpRequest ToRequest(const http::request<http::empty_body>& message) {
  const std::string_view target = message.target();
  const size_t mark = target.find('?');
  HttpRequest request{.method = message.method_string(), .path = std::string(target.substr(0, mark))};
  if (mark != std::string_view::npos) request.query = target.substr(mark + 1);
  for (const auto& field : message) {
    std::string name = field.name_string();
    for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    request.headers[name] = field.value();
  }
  return request;
}

std::string ResponseHead(const HttpResponse& response, bool keep_alive) {
  std::string head = fmt::format(
      "HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nConnection: {}\r\n"
      "X-Content-Type-Options: nosniff\r\n",
      response.status, std::string_view(http::obsolete_reason(http::int_to_status(response.status))),
      response.content_type, response.body.size(), keep_alive ? "keep-alive" : "close");
  for (const auto& [name, value] : response.headers) head += fmt::format("{}: {}\r\n", name, Printable(value));
  return head + "\r\n";
}

}  // namespace

void HttpMailbox::Post(std::function<void()> task) {
  const std::lock_guard lock(mutex_);
  if (context_ != nullptr) asio::post(*context_, std::move(task));
}

void HttpMailbox::Close() {
  const std::lock_guard lock(mutex_);
  context_ = nullptr;
}

HttpConnection::HttpConnection(Socket socket, const HttpService& service)
    : socket_(std::move(socket)), service_(service), deadline_(socket_.get_executor()) {}

void HttpConnection::ReadRequest() {
  parser_.emplace();
  parser_->header_limit(kMaxRequestBytes);
  keep_alive_ = head_only_ = false;
  AwaitClient();
  Parse();
}

void HttpConnection::Parse() {
  error_code error = http::error::need_more;
  if (received_.size() > 0) received_.consume(parser_->put(received_.data(), error));
  if (error == http::error::need_more) return Receive();
  if (error == http::error::header_limit) return Refuse(431, "the request is larger than the limit of 16 KiB");
  if (error && error != http::error::body_limit) return Refuse(400, "malformed HTTP request: " + error.message());
  if (error || !parser_->is_done()) return Refuse(413, "a request has no body here: put parameters in the URL");
  Dispatch();
}

void HttpConnection::Receive() {
  socket_.async_read_some(received_.prepare(kReadBytes), [self = shared_from_this()](error_code error, size_t size) {
    if (error) return self->Close();
    self->received_.commit(size);
    self->Parse();
  });
}

void HttpConnection::Dispatch() {
  HttpRequest request = ToRequest(parser_->get());
  request.peer_uid = PeerUid(socket_.native_handle());
  keep_alive_ = parser_->keep_alive();
  head_only_ = request.method == "HEAD";
  if (head_only_) request.method = "GET";
  parser_.reset();

  silent_since_ = MonoTime::max();
  deadline_.cancel();
  socket_.async_wait(Socket::wait_error, [self = shared_from_this()](error_code error) {
    if (error != asio::error::operation_aborted) self->Close();
  });
  service_.handler(request, std::make_shared<ConnectionReply>(weak_from_this(), service_.mailbox, closed_));
}

void HttpConnection::Refuse(int status, std::string_view message) { Respond(HttpError(status, message)); }

void HttpConnection::Respond(HttpResponse response) {
  if (!open()) return;
  error_code ignored;
  std::ignore = socket_.cancel(ignored);
  head_ = ResponseHead(response, keep_alive_);
  if (!head_only_) body_ = std::move(response.body);
  sent_ = 0;
  Transmit();
  service_.enforce_limits();
}

void HttpConnection::Transmit() {
  AwaitClient();
  const std::array<asio::const_buffer, 2> rest = {asio::buffer(head_) + sent_,
                                                  asio::buffer(body_) + (std::max(sent_, head_.size()) - head_.size())};
  socket_.async_write_some(rest, [self = shared_from_this()](error_code error, size_t size) {
    if (error) return self->Close();
    self->sent_ += size;
    if (self->sent_ < self->head_.size() + self->body_.size()) return self->Transmit();
    self->FinishResponse();
  });
}

void HttpConnection::FinishResponse() {
  std::string().swap(body_);
  if (keep_alive_) return ReadRequest();
  error_code ignored;
  std::ignore = socket_.shutdown(Socket::shutdown_send, ignored);
  Drain();
}

// Closing with input unread would reset the connection, and the client could lose our answer.
void HttpConnection::Drain() {
  socket_.async_read_some(received_.prepare(kReadBytes), [self = shared_from_this()](error_code error, size_t) {
    if (error) return self->Close();
    self->Drain();
  });
}

void HttpConnection::AwaitClient() {
  silent_since_ = MonoNow();
  deadline_.expires_after(service_.limits.patience);
  deadline_.async_wait([weak = weak_from_this()](error_code error) {
    const auto self = weak.lock();
    // A timer that has already fired cannot be cancelled, so look again.
    if (!error && self && self->silent_since_ <= MonoNow() - self->service_.limits.patience) self->Close();
  });
}

void HttpConnection::Close() {
  *closed_ = true;
  error_code ignored;
  std::ignore = socket_.close(ignored);
}

}  // namespace profd
