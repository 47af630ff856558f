#include <fmt/ranges.h>
#include <unistd.h>

#include "cli/commands/row_limit.h"
#include "cli/commands/top_table.h"
#include "cli/common/command.h"
#include "cli/common/explain.h"
#include "cli/common/select_options.h"
#include "cli/common/stop_signals.h"
#include "cli/common/wait.h"
#include "cli/tui/top_screen.h"
#include "profd/api/reports.h"
#include "profd/base/log.h"
#include "profd/base/text.h"
#include "profd/base/units.h"
#include "profd/query/notes.h"

namespace profd::cli::commands {
namespace {

constexpr Duration kTopLength = std::chrono::seconds(10);

// A private daemon has no past, so the range is collected from now.
Result<> CollectRange(ProfileQuery& query) {
  const Duration length = std::min<Duration>(query.until.value_or(WallNow()) - query.since, kDefaultQueryLength);
  const auto signals = StopSignals::Catch();
  PROFD_TRY(signals);
  Log(LogLevel::kInfo, "No daemon is running, so this samples the machine for the next {}. Ctrl-C ends it sooner.",
      FormatDuration(length));
  WaitForReadable({signals->fd()}, MonoNow() + length);
  query = {.selection = query.selection};
  return {};
}

class TopCommand : public Command {
 public:
  void Declare(Options& options) override {
    options.AddChoice<GroupKey>(
        "--by", "KEY", key_,
        fmt::format("{}; the first by default, or processes on a terminal", fmt::join(kEnumNames<GroupKey>, ", ")));
    options.AddChoice<RowOrder>("--sort", "ORDER", order_, "self (default) or total");
    rows_.Declare(options, "Show this many, or all for 0 (25; with --json, all)");
    options.AddText("--callers,--callees", "FUNCTION", request_.function,
                    "List the callers and callees of this function");
    options.AddFlag("--killed", killed_, "Show the memory of the OOM killer's last victim");
    options.AddFlag("--once", once_, "Print a table, on a terminal too");
    options.AddFlag("--json", json_, "Print JSON");
    select_.Declare(options);
  }

  Result<int> Run(const Globals& globals) override {
    auto query = select_.Query(kTopLength);
    PROFD_TRY(query);
    request_.key = key_.value_or(GroupKey::kFunction);
    request_.order = order_.value_or(RowOrder::kSelf);
    const bool full_screen = !once_ && !json_ && !killed_ && request_.function.empty() && isatty(STDOUT_FILENO) != 0;
    const auto text = Show(globals, *query, full_screen);
    PROFD_TRY(text);
    PROFD_TRY(Print(*text));
    return 0;
  }

 private:
  // Gives what is left to print, once any private daemon has gone.
  Result<std::string> Show(const Globals& globals, ProfileQuery query, bool full_screen) const {
    auto source = query.until || killed_ ? ProfileSource::Open(globals, select_.input)
                                         : ProfileSource::OpenOrStart(globals, select_.input);
    PROFD_TRY(source);
    if (select_.type_is_default) source->FitType(query.selection);
    if (killed_) PROFD_TRY(source->NarrowToLastKill(query));
    if (full_screen) {
      PROFD_TRY(
          tui::RunTopScreen(*source, query, key_ || order_ ? std::optional(request_) : std::nullopt, select_.input));
      return "";
    }
    if (source->is_private()) PROFD_TRY(CollectRange(query));
    TopRequest request = request_;
    request.limit = rows_.Get(!json_);
    source->ExpectOneFetch();
    auto top = source->FetchTop({query, request});
    PROFD_TRY(top);
    ExplainTop(*source, query, *top);
    if (!request.function.empty() && top->neighbours.total == 0) {
      const std::string similar = SimilarFunctions(*source, query, request.function);
      return Fail("no selected stack has a function named '{}': {}", request.function,
                  similar.empty() ? "-n 0 in place of --callers lists them all" : "similar names are " + similar);
    }
    if (top->idle > 0) {
      Log(LogLevel::kInfo, "{} looks idle, as its threads were waiting for work. It ranks last, unless you add --idle.",
          FormatValue(top->idle, top->measure));
    }
    if (json_) return TopToJson(*top, request);
    // Waits and memory belong to the function that asked. Every other frame would be filler, unless totals are wanted.
    if (query.selection.type != TypeChoice::kCpu && request.key == GroupKey::kFunction &&
        request.order == RowOrder::kSelf && request.limit != 0 &&
        std::erase_if(top->rows, [](const TopRow& row) { return row.self == 0; }) > 0) {
      top->rows_left_out = 0;
    }
    return Printable(Headline(*top)) + "\n\n" +
           (request.function.empty() ? TopTable(*top, request.key, query.selection.type)
                                     : NeighboursTable(*top, request.function)) +
           (top->rows_left_out == 0 ? "" : fmt::format("... and {} more (-n 0 shows all)\n", top->rows_left_out));
  }

  SelectOptions select_;
  std::optional<GroupKey> key_;
  std::optional<RowOrder> order_;
  TopRequest request_;
  RowLimit rows_;
  bool killed_ = false;
  bool once_ = false;
  bool json_ = false;
};

const Registration<TopCommand> kTop("top", "Show where the time goes: full-screen on a terminal, else a table",
                                    "  profctl top\n"
                                    "  profctl top --by unit --since 1h --once\n"
                                    "  profctl top --type blocked --by reason --comm postgres\n"
                                    "  profctl top --type memory --unit billing\n"
                                    "  profctl top --by process --charge cause\n"
                                    "  profctl top --input run.pprof --callers memcpy\n");

}  // namespace
}  // namespace profd::cli::commands
