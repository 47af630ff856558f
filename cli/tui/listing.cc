#include "cli/tui/listing.h"

#include <ranges>
#include <set>

#include "cli/tui/hints.h"
#include "profd/base/calendar.h"
#include "profd/base/units.h"
#include "profd/query/notes.h"
#include "profd/query/service.h"

namespace profd::cli::tui {
namespace {

void ListNeighbours(const Neighbours& neighbours, const std::string& function, Listing& listing) {
  listing.total = neighbours.total;
  const auto add = [&](RowRole role, const std::string& name, int64_t value) {
    if (value != 0) listing.rows.push_back({{.name = name, .self = value, .total = value}, role});
  };
  for (const TopRow& caller : neighbours.callers) add(RowRole::kCaller, caller.name, caller.total);
  add(RowRole::kSubject, function, neighbours.total);
  add(RowRole::kSelf, "(its own code)", neighbours.self);
  for (const TopRow& callee : neighbours.callees) add(RowRole::kCallee, callee.name, callee.total);
}

Result<Top> TopOfType(Listing& listing, TypeChoice type) {
  const Question& question = listing.question;
  Selection selection = question.selection;
  selection.type = type;
  Result<Profile> selected = Select(listing.capture->profile, selection);
  PROFD_TRY(selected);
  for (const auto& [key, name] : question.within) selected = SamplesOfRow(*selected, key, name);
  if (listing.hint.empty()) listing.hint = UnnamedHint(*selected, *listing.capture);
  return ComputeTop(*selected, {.key = question.key, .function = question.function.value_or("")}, selection);
}

Result<> ListGroups(Listing& listing) {
  const Question& question = listing.question;
  Result<Top> top = TopOfType(listing, question.selection.type);
  PROFD_TRY(top);
  listing.measure = top->measure;
  listing.notes = NotesOf(top->info, question.selection.type);
  listing.total = top->total;
  for (TopRow& row : top->rows) listing.rows.push_back({std::move(row)});
  if (question.function) ListNeighbours(top->neighbours, *question.function, listing);
  return {};
}

Result<> ListProcesses(Listing& listing) {
  const Capture& capture = *listing.capture;
  const TypeChoice ranked = listing.question.selection.type;
  std::map<std::string, ListedRow> by_name;
  std::set<std::string> notes;
  for (const auto& [type, figure] : {std::pair(TypeChoice::kCpu, &ListedRow::cpu),
                                     {WaitsOf(ranked), &ListedRow::waiting},
                                     {TypeChoice::kMemory, &ListedRow::memory}}) {
    Result<Top> top = TopOfType(listing, type);
    PROFD_TRY(top);
    top->info.idle_hidden = {};  // no idle wait counts here
    for (std::string& note : NotesOf(top->info, type)) notes.insert(std::move(note));
    for (const TopRow& row : top->rows) {
      ListedRow& listed =
          by_name.try_emplace(row.name, ListedRow{{.name = row.name, .pid = row.pid, .command = row.command}})
              .first->second;
      listed.*figure = row.total - row.idle;
      if (type == ranked || (type != TypeChoice::kMemory && ranked == TypeChoice::kWall))
        listed.row.total += listed.*figure;
    }
  }
  listing.notes.assign(notes.begin(), notes.end());

  const Dictionary& names = capture.profile.names;
  std::map<int32_t, Task> in_services;
  for (const ThreadRow& thread : capture.profile.threads()) {
    const Task task = names[thread.task];
    if (task.pid != 0 && (task.unit != StringId::kEmpty || task.container != StringId::kEmpty))
      in_services[task.pid] = task;
  }
  for (auto& [name, listed] : by_name) {
    const int32_t pid = listed.row.pid;
    if (capture.owners.contains(pid)) listed.user = capture.owners.at(pid);
    if (in_services.contains(pid)) listed.service = ServiceName(names, in_services[pid]);
    listing.rows.push_back(std::move(listed));
  }
  std::ranges::stable_sort(listing.rows, std::greater(), [](const ListedRow& listed) {
    return std::tuple(listed.row.total, listed.cpu, listed.waiting, listed.memory);
  });
  return {};
}

void ListReport(Listing& listing) {
  const Capture& capture = *listing.capture;
  const auto add = [&](std::string text) -> ListedRow& {
    return listing.rows.emplace_back(ListedRow{{.name = std::move(text)}});
  };
  if (listing.question.sheet == Sheet::kOneStall) {
    std::ranges::for_each(listing.question.text, add);
    return;
  }
  listing.notes = NotesOf(capture.profile.info, TypeChoice::kWall);
  if (listing.question.sheet == Sheet::kWhy) {
    for (const Finding& finding : capture.why.findings) add(finding.text).finding = &finding;
    return;
  }
  // The name stays as the stall grows, so that the cursor does, and holds all that the filter may look for.
  for (const Stall& stall : capture.stalls.rows) {
    add(fmt::format("{} {} {} {}", FormatRfc3339(stall.start), NameOf(stall.reason), Describe(stall.who),
                    stall.place.function))
        .stall = &stall;
  }
  if (const size_t more = capture.stalls.rows_left_out; more > 0) {
    listing.notes.push_back(fmt::format("{} shorter ones are left out: press - for a shorter range.", more));
  }
}

void AddStack(std::string_view title, const Place& place, std::vector<std::string>& lines) {
  if (place.stack.empty()) return;
  lines.insert(lines.end(), {"", std::string(title)});
  for (const std::string& function : std::views::reverse(place.stack)) lines.push_back("  " + function);
}

}  // namespace

Listing ComputeListing(const SharedCapture& capture, const Question& question) {
  Listing listing{.question = question, .capture = capture};
  Result<> listed;
  if (question.sheet == Sheet::kGroups) listed = ListGroups(listing);
  if (question.sheet == Sheet::kProcesses) listed = ListProcesses(listing);
  if (IsReport(question.sheet)) ListReport(listing);
  if (!listed) listing.notes = {listed.error().message};
  return listing;
}

std::vector<std::string> StallLines(const Stall& stall) {
  std::vector<std::string> lines = DescribeCause(stall);
  lines.insert(lines.begin(), fmt::format("{} waited {} from {} ({}){}{}", Describe(stall.who), DescribeLength(stall),
                                          TimeOfDay(stall.start), NameOf(stall.reason),
                                          stall.place.function.empty() ? "" : " in ", stall.place.function));
  AddStack("It waited in:", stall.place, lines);
  const auto add_doings = [&](const std::vector<Doing>& doings) {
    for (const Doing& doing : doings) {
      AddStack(fmt::format("Meanwhile {} {} for {} in:", Describe(doing.who), IsWait(doing.type) ? "waited" : "ran",
                           FormatDuration(doing.time)),
               doing.place, lines);
    }
  };
  add_doings(stall.rivals);
  for (const Waker& waker : stall.wakers) {
    add_doings(waker.meanwhile);
    AddStack(Describe(waker.who) + " ended the wait in:", waker.place, lines);
  }
  return lines;
}

}  // namespace profd::cli::tui
