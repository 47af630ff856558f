#include "daemon/symbols/debuginfod.h"

#include <fmt/ranges.h>
#include <sys/socket.h>

#include <algorithm>

#include "daemon/reader/fetch.h"
#include "profd/base/file.h"

namespace profd::symbols {
namespace {

constexpr Duration kFetchAgainAfter = std::chrono::minutes(30);
constexpr size_t kMaxFetchedSize = 1024 * kMiB;
constexpr size_t kMaxQueuedFetches = 256;
constexpr size_t kMaxRememberedFetches = 4096;

}  // namespace

std::string FetchedPath(const BinaryOptions& options, std::string_view build_id) {
  return fmt::format("{}/{}/debuginfo", options.cache_directory, build_id);
}

bool DebugFetcher::Fetch(const std::string& build_id, MonoTime now) {
  if (!UsesDebuginfod(options_) || build_id.empty()) return false;
  if (std::ranges::count(queue_, build_id) > 0) return true;
  std::erase_if(finished_at_, [&](const auto& each) { return now - each.second > kFetchAgainAfter; });
  if (finished_at_.contains(build_id) || queue_.size() == kMaxQueuedFetches ||
      finished_at_.size() >= kMaxRememberedFetches) {
    return false;
  }
  queue_.push_back(build_id);
  StartNext(now);
  return true;
}

void DebugFetcher::StartNext(MonoTime now) {
  if (child_ || queue_.empty()) return;
  std::vector<std::string> environment = {fmt::format("DEBUGINFOD_URLS={}", fmt::join(options_.debuginfod_urls, " ")),
                                          "DEBUGINFOD_CACHE_PATH=" + options_.cache_directory,
                                          fmt::format("DEBUGINFOD_MAXSIZE={}", kMaxFetchedSize),
                                          "DEBUGINFOD_TIMEOUT=20"};
  for (const char* name : {"http_proxy", "https_proxy", "no_proxy"}) {
    if (const char* value = getenv(name)) environment.push_back(fmt::format("{}={}", name, value));
  }
  Result<ChildProcess> child =
      ChildProcess::Start({std::string(reader::kFetchRole), queue_.front()}, std::move(environment));
  started_at_ = now;
  if (child) wakeups_.Watch(child_.emplace(std::move(*child)).socket()->get());
}

std::optional<DebugFetcher::Outcome> DebugFetcher::Poll(MonoTime now) {
  if (queue_.empty()) return std::nullopt;
  ssize_t said = 0;
  if (child_) {
    char word = 0;
    said = recv(child_->socket()->get(), &word, 1, MSG_DONTWAIT);
    if (said < 0 && errno == EAGAIN && now - started_at_ < reader::kLongestFetch) return std::nullopt;
    wakeups_.Forget(child_->socket()->get());
    child_.reset();
  }
  Outcome outcome{std::move(queue_.front()), said > 0};
  queue_.pop_front();
  finished_at_[outcome.build_id] = now;
  StartNext(now);
  return outcome;
}

}  // namespace profd::symbols
