#include "profd/why/stalls.h"

#include <fmt/ranges.h>

#include "cli/commands/row_limit.h"
#include "cli/common/command.h"
#include "cli/common/explain.h"
#include "cli/common/select_options.h"
#include "profd/base/calendar.h"
#include "profd/base/log.h"
#include "profd/base/text.h"
#include "profd/base/units.h"
#include "profd/query/notes.h"

namespace profd::cli::commands {
namespace {

constexpr Duration kStallsLength = std::chrono::minutes(10);

std::string StallLines(const Stall& stall, bool with_date, bool with_stack) {
  const std::string start = (with_date ? FormatLocalTime(stall.start, "%F ") : "") + TimeOfDay(stall.start);
  const std::string_view bound = stall.MayBeLonger() ? ">" : "";
  std::vector<std::string> lines = {fmt::format(
      "{}  {:>8}  {:<10} {}{}{}", start, fmt::format("{}{}", bound, FormatDuration(stall.length)), NameOf(stall.reason),
      Describe(stall.who), stall.place.function.empty() ? "" : " in ", stall.place.function)};
  if (with_stack) lines.push_back(fmt::format("stack: {}", fmt::join(stall.place.stack, ";")));
  std::ranges::move(DescribeCause(stall), std::back_inserter(lines));
  std::string text;
  for (const std::string& line : lines) text += fmt::format("{}{}\n", text.empty() ? "" : "    ", Printable(line));
  return text;
}

class StallsCommand : public Command {
 public:
  void Declare(Options& options) override {
    options.AddDuration("--over", request_.over, "Only waits of at least this long, such as 200ms");
    options.AddChoice<StallOrder>("--sort", "ORDER", request_.order, "length (default) or time");
    rows_.Declare(options, "Show this many of the longest, or all for 0 (25; with --json, all)");
    options.AddFlag("--stacks", stacks_, "Print each one's whole stack");
    options.AddFlag("--json", json_, "Print JSON, with every stack");
    select_.Declare(options);
  }

  Result<int> Run(const Globals& globals) override {
    auto query = select_.Query(kStallsLength);
    PROFD_TRY(query);
    const auto source = ProfileSource::Open(globals, select_.input);
    PROFD_TRY(source);
    request_.limit = rows_.Get(!json_);
    const auto stalls = FindStalls(std::bind_front(&ProfileSource::Fetch, &*source), *query, request_);
    PROFD_TRY(stalls);
    for (const std::string& note : NotesOf(stalls->info, TypeChoice::kOffCpu)) Log(LogLevel::kInfo, "{}", note);
    if (stalls->rows.empty()) ExplainNone(*source, *query, stalls->info);
    PROFD_TRY(Print(json_ ? StallsToJson(*stalls) : Text(*stalls)));
    return 0;
  }

 private:
  void ExplainNone(const ProfileSource& source, ProfileQuery query, const ProfileInfo& info) const {
    query.selection.type = TypeChoice::kOffCpu;
    query.selection.include_idle = true;
    if (source.FetchTop({query, {.key = By("process")}}).value_or(Top{}).total == 0) {
      return ExplainEmpty(source, query, info, "waits");
    }
    const auto with_idle = FindStalls(std::bind_front(&ProfileSource::Fetch, &source), query, {request_.over, 1});
    Log(LogLevel::kInfo, "No stall was kept for this selection.{}",
        with_idle && !with_idle->rows.empty() && with_idle->rows[0].idle
            ? " Its long waits look like waits for work, which --idle lists."
            : " `top --type offcpu` adds up waits of any length.");
  }

  std::string Text(const Stalls& stalls) const {
    std::string text = DescribeCoverage(stalls.info) + "\n\n";
    const std::string today = FormatLocalTime(WallNow(), "%F");
    const bool with_date = std::ranges::any_of(
        stalls.rows, [&](const Stall& stall) { return FormatLocalTime(stall.start, "%F") != today; });
    for (const Stall& stall : stalls.rows) text += StallLines(stall, with_date, stacks_);
    if (stalls.rows_left_out > 0) text += fmt::format("... and {} shorter (-n 0 shows all)\n", stalls.rows_left_out);
    return text;
  }

  SelectOptions select_;
  StallsRequest request_;
  RowLimit rows_;
  bool stacks_ = false;
  bool json_ = false;
};

const Registration<StallsCommand> kStallsCommand(
    "stalls", "List single long waits: when each was, and who was behind it",
    "  profctl stalls --unit postgresql\n"
    "  profctl stalls --since 03:00 --until 03:30 --over 200ms --sort time\n"
    "  profctl stalls --reason lock --json\n");

}  // namespace
}  // namespace profd::cli::commands
