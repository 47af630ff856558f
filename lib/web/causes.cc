// Stalls and findings, for scripts and for the page.

#include "lib/web/answers.h"
#include "lib/web/json.h"
#include "lib/why/places.h"
#include "profd/base/calendar.h"
#include "profd/base/units.h"
#include "profd/flame/live_page.h"
#include "profd/why/stalls.h"
#include "profd/why/why.h"

namespace profd {
namespace {

constexpr int kMostStallRows = 10'000;

Result<StallsRequest> TakeStallsRequest(Parameters& parameters) {
  StallsRequest request;
  PROFD_TRY(Assign(request.over, ParseDuration(TakeParameter(parameters, "over").value_or("0"))));
  PROFD_TRY(Assign(request.limit, TakeNumber(parameters, "rows", "100", 1, kMostStallRows)));
  PROFD_TRY(Assign(request.order, ParseChoice<StallOrder>(TakeParameter(parameters, "sort").value_or("length"))));
  return request;
}

Result<Stalls> AskForStalls(Parameters parameters, const WebSource& source) {
  const Result<StallsRequest> request = ClientsFault(TakeStallsRequest(parameters));
  PROFD_TRY(request);
  const Result<ProfileQuery> query = ParseWebQuery(std::move(parameters), source);
  PROFD_TRY(query);
  return FindStalls(source.fetch, *query, *request);
}

Json InPageWords(const auto& texts, const ProfileInfo& info) {
  Json list = Json::array();
  for (const std::string& text : texts) list.push_back(PageWords(text, info.range.end));
  return list;
}

Json ThreadAt(const Who& who, const Place& place) {
  Json stack = Json::array();
  for (const std::string& name : place.stack) stack.push_back(Printable(name));
  return {{"pid", who.pid},
          {"tid", who.tid},
          {"process", Printable(who.command.empty() ? who.process : who.command)},
          {"thread", Printable(who.thread)},
          {"function", Printable(place.function)},
          {"stack", std::move(stack)}};
}

// Whoever is at the end of the chain of wakers, or had the CPU, at what took most of its time.
Json CulpritOf(const Stall& stall) {
  if (stall.wakers.empty()) return stall.rivals.empty() ? Json() : ThreadAt(stall.rivals[0].who, stall.rivals[0].place);
  const Waker* root = why::RootOf(stall);
  if (root == nullptr) return {};
  const Doing main = why::MainDoing(root->meanwhile);
  return ThreadAt(root->who, main.place.function.empty() ? root->place : main.place);
}

// Its times are local, as they would be typed.
std::string OptionsOf(NextStep step) {
  for (auto& [name, value] : step.options) {
    const Result<WallTime> time = ParseTime(value, WallNow());
    if (time && (name.ends_with("since") || name.ends_with("until"))) value = FormatRfc3339(*time);
  }
  return EncodeParameters(step.options);
}

}  // namespace

Result<std::string> AnswerStalls(Parameters parameters, const WebSource& source) {
  const Result<Stalls> stalls = AskForStalls(std::move(parameters), source);
  PROFD_TRY(stalls);
  return StallsToJson(*stalls);
}

Result<std::string> AnswerPageStalls(Parameters parameters, const WebSource& source) {
  const Result<Stalls> stalls = AskForStalls(std::move(parameters), source);
  PROFD_TRY(stalls);
  std::string rows;
  for (const Stall& stall : stalls->rows) {
    const Json row = {{"start_ms", UnixMs(stall.start)}, {"length_ns", stall.length.count()},
                      {"at_least", stall.MayBeLonger()}, {"type", NameOf(stall.type)},
                      {"reason", NameOf(stall.reason)},  {"waiter", ThreadAt(stall.who, stall.place)},
                      {"culprit", CulpritOf(stall)},     {"cause", InPageWords(DescribeCause(stall), stalls->info)}};
    rows.append(rows.empty() ? "" : ",").append(row.dump());
  }
  return fmt::format(R"({{"title":{},"rows":[{}],"left_out":{},"notes":{}}})", Json(Printable(source.title)).dump(),
                     rows, stalls->rows_left_out, InPageWords(stalls->info.notes, stalls->info).dump());
}

Result<std::string> AnswerWhy(Parameters parameters, const WebSource& source) {
  const Result<ProfileQuery> query = ParseWebQuery(std::move(parameters), source);
  PROFD_TRY(query);
  const Result<Why> why = Diagnose(source.fetch, *query);
  PROFD_TRY(why);
  return WhyToJson(*why, *query);
}

Result<std::string> AnswerPageWhy(Parameters parameters, const WebSource& source) {
  const Result<ProfileQuery> query = ParseWebQuery(std::move(parameters), source);
  PROFD_TRY(query);
  const Result<Why> why = Diagnose(source.fetch, *query);
  PROFD_TRY(why);
  Json findings = Json::array();
  for (const Finding& finding : why->findings) {
    findings.push_back({{"text", PageWords(finding.text, why->info.range.end)},
                        {"function", Printable(finding.function)},
                        {"command", finding.next.command},
                        {"options", OptionsOf(finding.next)},
                        {"whole_machine", finding.next.whole_machine}});
  }
  return Json{{"summary", PageWords(why->summary, why->info.range.end)},
              {"findings", std::move(findings)},
              {"notes", InPageWords(why->info.notes, why->info)}}
      .dump();
}

}  // namespace profd
