#include <gmock/gmock.h>

#include <atomic>

#include "profd/http/server.h"
#include "tests/support/raw_client.h"

namespace profd::test {
namespace {

// Echoes the target, but for /large, and /drop, which it never answers.
class HttpTest : public testing::Test {
 protected:
  static constexpr size_t kLargeBytes = 24 * kMiB;  // more than the kernel's buffers take

  void Serve(HttpLimits limits = {}) {
    UniqueFd listener = ListenTcp({"127.0.0.1", 0}).value();
    port_ = ListeningPort(listener);
    const auto handle = [this](const HttpRequest& request, const std::shared_ptr<HttpReply>& reply) {
      if (request.path == "/large") reply->Send({.body = std::string(kLargeBytes, 'x')});
      if (request.path != "/drop") reply->Send({.body = request.path + "|" + request.query});
      ++handled_;
    };
    server_.emplace(std::move(listener), handle, limits);
  }
  std::string Exchange(const std::string& bytes) const { return RawClient(port_, bytes).ReadAll(); }

  int port_ = 0;
  std::atomic<int> handled_ = 0;
  std::optional<HttpServer> server_;
};

TEST_F(HttpTest, RequestsOnOneConnectionAreAnsweredInOrder) {
  Serve();
  const RawClient client(port_, "GET /one?a=1 HTTP/1.1\r\n\r\nGET /tw");
  client.Send("o HTTP/1.1\r\nConnection: close\r\n\r\n");
  EXPECT_THAT(client.ReadAll(), testing::MatchesRegex("HTTP/1.1 200 .*/one\\|a=1HTTP/1.1 200 .*/two\\|"));
  EXPECT_EQ(BodyOf(Exchange(RawRequest("HEAD /one"))), "");
}

TEST_F(HttpTest, BadRequestsAreRefusedWithTheCause) {
  Serve();
  EXPECT_EQ(StatusOf(Exchange("\x16\x03\x01 hello\r\n\r\n")), 400);
  EXPECT_EQ(StatusOf(Exchange(RawRequest("GET /" + std::string(100'000, 'a')))), 431);
  EXPECT_EQ(StatusOf(Exchange(RawRequest("POST /", "Content-Length: 99999999999\r\n"))), 413);
  EXPECT_EQ(StatusOf(Exchange(RawRequest("POST /", "Transfer-Encoding: chunked\r\n"))), 413);
  EXPECT_EQ(handled_, 0);
  EXPECT_EQ(StatusOf(Exchange(RawRequest("GET /drop"))), 503);
}

TEST_F(HttpTest, ASilentClientIsDropped) {
  Serve({.patience = std::chrono::milliseconds(20)});
  EXPECT_EQ(Exchange("GET / HT"), "");
}

TEST_F(HttpTest, StalledClientsMakeRoomForNewOnes) {
  Serve({.connections = 8});
  std::vector<RawClient> stalled;
  stalled.reserve(20);
  for (int i = 0; i < 20; ++i) stalled.emplace_back(port_, "GET / HT");
  EXPECT_EQ(StatusOf(Exchange(RawRequest("GET /"))), 200);
  EXPECT_EQ(stalled.front().ReadAll(), "");
}

TEST_F(HttpTest, UnreadResponsesDoNotPileUp) {
  Serve({.unsent_bytes = kMiB});
  const RawClient first(port_, RawRequest("GET /large"));
  ASSERT_TRUE(WaitUntil([&] { return handled_ == 1; }));
  EXPECT_EQ(StatusOf(Exchange(RawRequest("GET /"))), 200);
  EXPECT_EQ(BodyOf(Exchange(RawRequest("GET /large"))).size(), kLargeBytes);
  EXPECT_LT(first.ReadAll().size(), kLargeBytes);
}

TEST(Token, OnlyTheWholeTokenMatches) {
  EXPECT_TRUE(TokensMatch("secret", "secret"));
  for (const char* offered : {"", "secre", "secreT", "secretsecret"}) EXPECT_FALSE(TokensMatch(offered, "secret"));
  EXPECT_FALSE(TokensMatch("", ""));
}

}  // namespace
}  // namespace profd::test
