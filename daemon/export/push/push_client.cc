#include "daemon/export/push/push_client.h"

#include <curl/curl.h>
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <list>

#include "daemon/export/push/protocols.h"
#include "profd/base/text.h"

namespace profd::push {
namespace {

constexpr const char* kCurlLibrary = "libcurl.so.4";
constexpr long kConnectSeconds = 10;
constexpr long kRequestSeconds = 30;
constexpr int kPollMilliseconds = 1000;
constexpr size_t kAnswerBytesKept = 16 * kKiB;
constexpr size_t kAnswerBytesShown = 200;

struct Curl {
  void* library = dlopen(kCurlLibrary, RTLD_NOW | RTLD_LOCAL);
  template <typename Function>
  Function* Find(const char* name) const {
    return library == nullptr ? nullptr : reinterpret_cast<Function*>(dlsym(library, name));
  }

  decltype(&curl_easy_init) init = Find<decltype(curl_easy_init)>("curl_easy_init");
  decltype(&curl_easy_setopt) set = Find<decltype(curl_easy_setopt)>("curl_easy_setopt");
  decltype(&curl_easy_getinfo) get = Find<decltype(curl_easy_getinfo)>("curl_easy_getinfo");
  decltype(&curl_easy_strerror) describe = Find<decltype(curl_easy_strerror)>("curl_easy_strerror");
  decltype(&curl_easy_cleanup) cleanup = Find<decltype(curl_easy_cleanup)>("curl_easy_cleanup");
  decltype(&curl_slist_append) append = Find<decltype(curl_slist_append)>("curl_slist_append");
  decltype(&curl_slist_free_all) free_list = Find<decltype(curl_slist_free_all)>("curl_slist_free_all");
  decltype(&curl_multi_init) multi_init = Find<decltype(curl_multi_init)>("curl_multi_init");
  decltype(&curl_multi_setopt) multi_set = Find<decltype(curl_multi_setopt)>("curl_multi_setopt");
  decltype(&curl_multi_add_handle) add = Find<decltype(curl_multi_add_handle)>("curl_multi_add_handle");
  decltype(&curl_multi_remove_handle) remove = Find<decltype(curl_multi_remove_handle)>("curl_multi_remove_handle");
  decltype(&curl_multi_perform) perform = Find<decltype(curl_multi_perform)>("curl_multi_perform");
  decltype(&curl_multi_poll) poll = Find<decltype(curl_multi_poll)>("curl_multi_poll");
  decltype(&curl_multi_info_read) next_result = Find<decltype(curl_multi_info_read)>("curl_multi_info_read");
  decltype(&curl_multi_cleanup) multi_cleanup = Find<decltype(curl_multi_cleanup)>("curl_multi_cleanup");
};

const Curl& TheCurl() {
  static const Curl kCurl;
  return kCurl;
}

size_t KeepAnswer(const char* bytes, size_t /*one*/, size_t size, std::string* answer) {
  answer->append(bytes, std::min(size, kAnswerBytesKept - answer->size()));
  return size;
}

// libcurl cannot rewind a body that it gets this way. It would otherwise post it again, unasked, whenever a connection
// that it had kept closes without an answer.
size_t ReadBody(char* into, size_t /*one*/, size_t room, std::string_view* unsent) {
  const size_t size = unsent->copy(into, room);
  unsent->remove_prefix(size);
  return size;
}

std::string Excerpt(std::string_view answer) {
  return Printable(answer.substr(0, std::min(kAnswerBytesShown, answer.find_last_not_of("\r\n") + 1)));
}

// Pyroscope says so with status 500 while it starts, which is just when the backlog of its outage reaches it.
bool HadNowhereToStore(std::string_view answer) {
  constexpr auto kSigns =
      std::to_array<std::string_view>({"code = Unavailable", "empty ring", "live replicas required"});
  return std::ranges::any_of(kSigns, [&](std::string_view sign) { return answer.find(sign) != answer.npos; });
}

}  // namespace

Result<> LoadCurl() {
  if (TheCurl().library == nullptr) return Fail("push.url needs {}: install the package libcurl4", kCurlLibrary);
  return {};
}

struct PushClient::Transfer {
  int64_t number = 0;
  const Wire* wire = nullptr;
  std::string_view unsent;
  std::unique_ptr<curl_slist, decltype(Curl::free_list)> headers{nullptr, TheCurl().free_list};
  std::array<char, CURL_ERROR_SIZE> error{};
  std::string answer;
  std::unique_ptr<CURL, decltype(Curl::cleanup)> easy{TheCurl().init(), TheCurl().cleanup};

  void AddHeader(const std::string& line) { headers.reset(TheCurl().append(headers.release(), line.c_str())); }

  void SetCredentials(const PushOptions& options) {
    const Curl& curl = TheCurl();
    if (!options.tenant.empty()) AddHeader("X-Scope-OrgID: " + options.tenant);
    if (!options.user.empty()) {
      curl.set(easy.get(), CURLOPT_USERNAME, options.user.c_str());
      curl.set(easy.get(), CURLOPT_PASSWORD, options.token.c_str());
    } else if (!options.token.empty()) {
      AddHeader("Authorization: Bearer " + options.token);
    }
    if (options.ca_file.empty()) {
      // Without the folder that repeats them, libcurl loads the system's certificates once, and not for each
      // connection.
      curl.set(easy.get(), CURLOPT_CAPATH, nullptr);
    } else {
      curl.set(easy.get(), CURLOPT_CAINFO, options.ca_file.c_str());
    }
  }

  // A server counts a profile each time that it gets it, so one that it may have kept is never sent again.
  Result<> Outcome(CURLcode code) const {
    long status = 0;
    TheCurl().get(easy.get(), CURLINFO_RESPONSE_CODE, &status);
    if (status < 200) {
      const char* why = error[0] != '\0' ? error.data() : TheCurl().describe(code);
      if (!unsent.empty()) return FailWith(EAGAIN, "{}", why);
      return Fail("no answer to a request that the server may have kept: {}",
                  code == CURLE_SEND_FAIL_REWIND ? "the connection closed" : why);
    }
    if (status / 100 == 2) {
      const Result<> taken = wire->check_answer(answer);
      return taken ? taken : Fail("the server rejected a profile: {}", Excerpt(taken.error().message));
    }
    // A refusal of the credentials may pass, and a reload may mend it. The answer might repeat them.
    if (status == 401 || status == 403) {
      return FailWith(EAGAIN, "the server answered {}: check push.user, push.token_file and push.tenant", status);
    }
    if (status == 404) return Fail("the server answered 404: check push.url and push.protocol");
    const bool not_now = status == 408 || status == 429 || status == 502 || status == 503 ||
                         (status == 500 && HadNowhereToStore(answer));
    return FailWith(not_now ? EAGAIN : EINVAL, "the server answered {}: {}", status, Excerpt(answer));
  }
};

struct PushClient::Handles {
  std::unique_ptr<CURLM, decltype(Curl::multi_cleanup)> multi{TheCurl().multi_init(), TheCurl().multi_cleanup};
  std::list<Transfer> transfers;
};

PushClient::PushClient() : handles_(std::make_unique<Handles>()) {
  TheCurl().multi_set(handles_->multi.get(), CURLMOPT_MAXCONNECTS, static_cast<long>(kRequestsAtOnce));
}

PushClient::~PushClient() {
  for (const Transfer& transfer : handles_->transfers) TheCurl().remove(handles_->multi.get(), transfer.easy.get());
}

void PushClient::Start(int64_t number, const std::string& body, const PushOptions& options) {
  const Curl& curl = TheCurl();
  Transfer& transfer = handles_->transfers.emplace_back();
  transfer.number = number;
  transfer.wire = &WireOf(options.protocol);
  transfer.unsent = body;
  for (const char* header : transfer.wire->headers) transfer.AddHeader(header);
  transfer.AddHeader("Expect:");
  transfer.SetCredentials(options);
  CURL* easy = transfer.easy.get();
  curl.set(easy, CURLOPT_URL, (options.url + std::string(transfer.wire->path)).c_str());
  curl.set(easy, CURLOPT_HTTPHEADER, transfer.headers.get());
  curl.set(easy, CURLOPT_USERAGENT, "profd/" PROFD_VERSION);
  curl.set(easy, CURLOPT_NOSIGNAL, 1L);
  // An HTTP/2 server that retires a connection has its open requests sent again, which ReadBody does not allow.
  curl.set(easy, CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
  curl.set(easy, CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  curl.set(easy, CURLOPT_TIMEOUT, kRequestSeconds);
  curl.set(easy, CURLOPT_POST, 1L);
  curl.set(easy, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
  curl.set(easy, CURLOPT_READFUNCTION, ReadBody);
  curl.set(easy, CURLOPT_READDATA, &transfer.unsent);
  curl.set(easy, CURLOPT_ERRORBUFFER, transfer.error.data());
  curl.set(easy, CURLOPT_WRITEFUNCTION, KeepAnswer);
  curl.set(easy, CURLOPT_WRITEDATA, &transfer.answer);
  curl.add(handles_->multi.get(), easy);
}

size_t PushClient::under_way() const { return handles_->transfers.size(); }

std::vector<PushClient::Finished> PushClient::Wait() {
  const Curl& curl = TheCurl();
  CURLM* multi = handles_->multi.get();
  int left = 0;
  curl.poll(multi, nullptr, 0, kPollMilliseconds, nullptr);
  curl.perform(multi, &left);
  std::vector<Finished> finished;
  while (const CURLMsg* done = curl.next_result(multi, &left)) {
    const auto transfer = std::ranges::find(handles_->transfers, done->easy_handle,
                                            [](const Transfer& known) { return known.easy.get(); });
    finished.push_back({transfer->number, transfer->Outcome(done->data.result)});
    curl.remove(multi, transfer->easy.get());
    handles_->transfers.erase(transfer);
  }
  return finished;
}

}  // namespace profd::push
