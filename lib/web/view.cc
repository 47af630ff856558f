// The stacks and threads that the page draws.

#include <optional>

#include "lib/web/answers.h"
#include "profd/api/last_kill.h"
#include "profd/flame/live_page.h"
#include "profd/query/diff.h"
#include "profd/query/notes.h"
#include "profd/query/threads.h"

namespace profd {
namespace {

struct ViewRequest {
  ProfileQuery query;
  std::optional<ProfileQuery> baseline;
  FlameOptions options;
  bool thread_table = false;
  bool killed = false;
  bool whole_span = false;  // the user chose no range
};

Result<ViewRequest> ParseViewRequest(Parameters parameters, const WebSource& source) {
  ViewRequest request{.options = {.title = source.title}};
  request.options.threads = TakeParameter(parameters, "threads") == "1";
  request.options.wakers = TakeParameter(parameters, "wakers") == "1";
  request.thread_table = TakeParameter(parameters, "thread-table") == "1";
  request.killed = TakeParameter(parameters, "killed") == "1";
  request.whole_span = TakeParameter(parameters, "whole-span") == "1";
  PROFD_TRY(
      Assign(request.options.by, ParseBreakdown(TakeParameter(parameters, "by").value_or(std::string(kByService)))));
  Parameters baseline;
  for (const std::string name : {"since", "until"}) {
    if (const std::optional<std::string> time = TakeParameter(parameters, "baseline-" + name))
      baseline.emplace_back(name, *time);
  }

  PROFD_TRY(Assign(request.query, ParseWebQuery(parameters, source)));
  if (request.killed) request.query.selection.type = TypeChoice::kMemory;
  request.options.selection = request.query.selection;
  if (baseline.empty()) return request;
  PROFD_TRY(Assign(request.baseline, ParseWebQuery(baseline, source)));
  request.baseline->selection = request.query.selection;
  return request;
}

}  // namespace

Result<std::string> AnswerView(Parameters parameters, const WebSource& source) {
  Result<ViewRequest> request = ClientsFault(ParseViewRequest(std::move(parameters), source));
  PROFD_TRY(request);
  const ProfileQuery& query = request->query;
  Result<Profile> shown = request->killed ? FetchLastVictim(source.fetch, query) : source.fetch(query);
  PROFD_TRY(shown);
  if (query.since_is_default || request->whole_span) ForgetLeadingGap(shown->info);
  PROFD_TRY(ClientsFault(MeasureOf(shown->info, query.selection.type)));
  PageProfiles profiles{.shown = &*shown};

  Result<Profile> baseline;
  if (request->baseline) {
    if (source.has_history)
      PROFD_TRY(Assign(*request->baseline, ClientsFault(ApartFrom(*request->baseline, query, shown->info))));
    baseline = source.fetch(*request->baseline);
    PROFD_TRY(baseline);
    PROFD_TRY(Assign(profiles.scaling, ClientsFault(PrepareToCompare(*baseline, *shown, query.selection))));
    profiles.baseline = &*baseline;
  }

  Result<Profile> threads;
  Result<Profile> threads_before;
  if (request->thread_table) {
    threads = source.fetch(ThreadTableQuery(query, shown->info));
    PROFD_TRY(threads);
    profiles.threads = &*threads;
  }
  if (request->thread_table && request->baseline) {
    threads_before = source.fetch(ThreadTableQuery(*request->baseline, baseline->info));
    PROFD_TRY(threads_before);
    profiles.threads_before = &*threads_before;
  }
  return PageData(profiles, request->options);
}

}  // namespace profd
