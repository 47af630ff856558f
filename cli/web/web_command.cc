#include <fmt/ranges.h>
#include <sys/random.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>

#include "cli/common/command.h"
#include "cli/common/select_options.h"
#include "cli/common/source.h"
#include "cli/common/stop_signals.h"
#include "profd/base/calendar.h"
#include "profd/base/units.h"
#include "profd/base/worker.h"
#include "profd/http/server.h"
#include "profd/web/web.h"

namespace profd::cli::web {
namespace {

// A week of history can take a while.
constexpr Duration kRelayPatience = std::chrono::minutes(2);

Result<std::string> RandomToken() {
  std::array<uint8_t, 16> bytes{};
  if (getentropy(bytes.data(), bytes.size()) != 0) return FailErrno("getting random bytes");
  return fmt::format("{:02x}", fmt::join(bytes, ""));
}

// Another name would be a page elsewhere that has pointed its own at this machine. The port may be a tunnel's.
bool NamesLoopback(std::string_view host) {
  if (!host.ends_with(']')) host = host.substr(0, host.rfind(':'));
  return host == "127.0.0.1" || host == "localhost" || host == "[::1]";
}

bool CarriesToken(const HttpRequest& request, const std::string& token) {
  const Parameters parameters = DecodeParameters(request.query).value_or(Parameters());
  const auto in_url = [&](const auto& field) { return field.first == "token" && TokensMatch(field.second, token); };
  return TokensMatch(request.Header("authorization"), "Bearer " + token) || std::ranges::any_of(parameters, in_url);
}

std::optional<HttpResponse> Refusal(const HttpRequest& request, const std::string& token, bool has_history) {
  if (!NamesLoopback(request.Header("host"))) return HttpError(403, "use the address 127.0.0.1 or localhost");
  if (!CarriesToken(request, token))
    return RefuseWithoutToken(request, has_history, "open the whole address that profctl web printed");
  if (request.method != "GET") return HttpError(405, "only GET is served");
  return std::nullopt;
}

HttpResponse Relay(const DaemonClient& daemon, const HttpRequest& request) {
  Result<Parameters> parameters = DecodeParameters(request.query);
  if (!parameters) return HttpError(400, parameters.error().message);
  TakeParameter(*parameters, "token");
  return WithBrowserPolicy(daemon.Relay(request.path, *parameters, kRelayPatience));
}

class WebCommand : public Command {
 public:
  void Declare(Options& options) override {
    options.Add({"--port", "PORT", "Listen on this port of 127.0.0.1 (default: any free one)",
                 [this](std::string_view text) -> Result<> {
                   const std::optional<uint16_t> port = ParseDecimal<uint16_t>(text);
                   if (!port) return Fail("'{}' is not a port from 0 to 65535", text);
                   port_ = *port;
                   return {};
                 }});
    select_.Declare(options);
  }

  Result<int> Run(const Globals& globals) override {
    Result<ProfileQuery> query = select_.Query();
    PROFD_TRY(query);
    const Result<ProfileSource> source = ProfileSource::Open(globals, select_.input);
    PROFD_TRY(source);
    if (select_.type_is_default) source->FitType(query->selection);
    if (source->daemon() != nullptr) PROFD_TRY(source->daemon()->GetStatus());
    const Result<std::string> token = RandomToken();
    PROFD_TRY(token);
    Result<UniqueFd> listener = ListenTcp({"127.0.0.1", port_});
    PROFD_TRY(listener);
    const Result<StopSignals> signals = StopSignals::Catch();
    PROFD_TRY(signals);

    const uint16_t port = ListeningPort(*listener);
    std::map<std::string, Worker> workers;  // by path, so that a long query holds up no other part of the page
    const HttpServer server(std::move(*listener), [&](const HttpRequest& request, std::shared_ptr<HttpReply> reply) {
      if (std::optional<HttpResponse> refusal = Refusal(request, *token, source->daemon() != nullptr))
        return reply->Send(std::move(*refusal));
      Worker& worker = workers.try_emplace(IsWebPath(request.path) ? request.path : "", "web").first->second;
      worker.Post([&, request, reply = std::move(reply)] {
        if (!reply->Abandoned()) reply->Send(Answer(*source, request));
      });
    });
    PROFD_TRY(Print(fmt::format("http://127.0.0.1:{}/?token={}{}\n", port, *token, Fragment(*query))));
    fmt::print(stderr, "Open that address in a browser; from another machine, after ssh -L {0}:127.0.0.1:{0}. ", port);
    fmt::print(stderr, "Ctrl-C stops.\n");
    signals->Take();
    return 0;
  }

 private:
  HttpResponse Answer(const ProfileSource& source, const HttpRequest& request) const {
    const DaemonClient* daemon = source.daemon();
    if (daemon != nullptr && request.path != kWebPagePath && IsWebPath(request.path)) return Relay(*daemon, request);
    return ServeWeb(request, {.fetch = [&](const ProfileQuery& query) { return source.Fetch(query); },
                              .title = std::filesystem::path(select_.input).filename(),
                              .has_history = daemon != nullptr});
  }

  // The selectors of the command line, as the page's first view. An age stays as typed, so that it keeps moving.
  // Other times get their zone, which may not be the browser's.
  std::string Fragment(const ProfileQuery& query) const {
    Parameters fields = ToParameters(query);
    std::erase_if(fields, [](const auto& field) {
      return field.first == "since" || field.first == "until" || (field.first == "type" && field.second == "cpu");
    });
    const auto is_age = [](std::string_view time) { return time.find_first_of(":-", 1) == std::string_view::npos; };
    if (!select_.since.empty())
      fields.emplace_back("since", is_age(select_.since) ? select_.since : FormatRfc3339(query.since));
    if (query.until) fields.emplace_back("until", is_age(select_.until) ? select_.until : FormatRfc3339(*query.until));
    return fields.empty() ? "" : "#" + EncodeParameters(fields);
  }

  SelectOptions select_;
  uint16_t port_ = 0;
};

const Registration<WebCommand> kWeb("web", "Serve services, flame graphs and stalls to your browser",
                                    "  profctl web\n"
                                    "  profctl web --port 8099 --type blocked --unit redis-server.service\n"
                                    "  profctl web --input profile.pb.gz\n");

}  // namespace
}  // namespace profd::cli::web
