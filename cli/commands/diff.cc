#include "profd/query/diff.h"

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>

#include "cli/commands/render.h"
#include "cli/commands/row_limit.h"
#include "cli/commands/top_table.h"
#include "cli/common/command.h"
#include "cli/common/explain.h"
#include "cli/common/select_options.h"
#include "profd/api/reports.h"
#include "profd/base/log.h"
#include "profd/base/text.h"
#include "profd/format/folded.h"
#include "profd/format/table.h"
#include "profd/query/gauges.h"
#include "profd/query/stack_edits.h"

namespace profd::cli::commands {

enum class DiffFormat : uint8_t { kTable, kFolded, kHtml, kJson };
constexpr auto NamesOf(DiffFormat) { return std::to_array<std::string_view>({"table", "folded", "html", "json"}); }

namespace {

std::string ChangeCell(int64_t before, int64_t after, const Measure& measure) {
  return (after > before ? "+" : "") + FormatValue(after - before, measure);
}

std::string RelativeCell(int64_t before, int64_t after) {
  if (before == after) return "-";
  if (before == 0 || after == 0) return before == 0 ? "new" : "gone";
  return fmt::format("{:+.1f}%", 100 * static_cast<double>(after - before) / static_cast<double>(before));
}

std::string DiffTable(const std::vector<DiffRow>& rows, GroupKey key, const Measure& measure) {
  const bool has_total = HasSelf(key);
  const bool has_error = std::ranges::any_of(rows, &DiffRow::error);
  std::vector<TextTable::Column> columns = {{has_total ? "SELF BEFORE" : "BEFORE"}, {"AFTER"}, {"CHANGE"}, {"CHANGE%"}};
  if (has_error) columns.push_back({"ERROR"});
  if (has_total) columns.push_back({"TOTAL CHANGE"});
  columns.push_back({ColumnTitle(NameOf(key)), TextTable::Align::kLeft});
  TextTable table(std::move(columns));
  for (const DiffRow& row : rows) {
    std::vector<std::string> cells = {
        FormatValue(row.self_before, measure), FormatValue(row.self_after, measure),
        ChangeCell(row.self_before, row.self_after, measure),
        row.within_noise && row.error > 0 ? "noise" : RelativeCell(row.self_before, row.self_after)};
    if (has_error) cells.push_back(ErrorCell(row.error, measure));
    if (has_total) cells.push_back(ChangeCell(row.total_before, row.total_after, measure));
    cells.push_back(row.name);
    table.AddRow(std::move(cells));
  }
  return table.Render();
}

struct Side {
  ProfileSource source;
  ProfileQuery query;
  std::optional<Profile> stacks;  // if they are to be drawn
  Top top;

  static Result<Side> Open(const Globals& globals, const SelectOptions& options) {
    Side side;
    PROFD_TRY(Assign(side.query, options.Query()));
    PROFD_TRY(Assign(side.source, ProfileSource::Open(globals, options.input)));
    return side;
  }

  Result<> Fetch(const TopRequest& request, bool draws) {
    if (draws && !stacks) PROFD_TRY(Assign(stacks, source.Fetch(query)));
    if (draws) MergeUnnamedCode(*stacks, request.merged_files);
    PROFD_TRY(Assign(top, draws ? ComputeTop(*stacks, request, query.selection) : source.FetchTop({query, request})));
    if (source.daemon() == nullptr || top.info.observed > Duration{}) return {};
    return Fail(
        "one of the two ranges has no data, so there is nothing to compare: `profctl status` shows what there is");
  }
};

class DiffCommand : public Command {
 public:
  void Declare(Options& options) override {
    options.AddText("--baseline", "FILE", baseline_.input, "Compare with this file");
    options.AddText("--baseline-since", "TIME", baseline_.since, "Compare with the daemon's history from this time");
    options.AddText("--baseline-until", "TIME", baseline_.until, "Up to this time");
    options.AddChoice<DiffFormat>("--format", "FORMAT", format_,
                                  "table, folded, html or json; by default from -o, or table");
    options.AddText("-o,--output", "FILE", output_, "Write here, and not to standard output");
    options.AddChoice<GroupKey>("--by", "KEY", key_, "The rows of the table, as in top");
    rows_.Declare(options, "Show this many, or all for 0 (25; in JSON, all)");
    options.AddFlag("--no-normalize", unscaled_, "Compare the values as they are: for two runs of one job");
    select_.Declare(options);
  }

  Result<int> Run(const Globals& globals) override {
    PROFD_TRY(CheckBaseline());
    const auto format = Format();
    PROFD_TRY(format);
    baseline_.selection = select_.selection;
    auto before = Side::Open(globals, baseline_);
    PROFD_TRY(before);
    auto after = Side::Open(globals, select_);
    PROFD_TRY(after);
    if (select_.type_is_default) after->source.FitType(select_.selection);
    before->query.selection = after->query.selection = select_.selection;
    const auto output = OutputFile::Open(output_);
    PROFD_TRY(output);

    const auto scaling = Compare(*before, *after, *format == DiffFormat::kFolded || *format == DiffFormat::kHtml);
    PROFD_TRY(scaling);
    // Only a table has room for the heading.
    std::string text;
    for (const std::string& line :
         {"Before: " + Headline(before->top), "After:  " + Headline(after->top), scaling->explanation}) {
      if (*format == DiffFormat::kTable) {
        text += Printable(line) + "\n";
      } else {
        Log(LogLevel::kInfo, "{}", line);
      }
    }
    PROFD_TRY(output->Write(text + Render(*before, *after, *scaling, *format)));
    return 0;
  }

 private:
  Result<> CheckBaseline() const {
    const bool has_file = !baseline_.input.empty();
    const bool is_gauge = IsGauge(select_.selection.type);
    if (has_file ? !baseline_.since.empty() || !baseline_.until.empty()
                 : (baseline_.since.empty() && !is_gauge) || baseline_.until.empty()) {
      return FailUsage("give either --baseline FILE, or {}",
                       is_gauge ? "--baseline-until TIME" : "both --baseline-since and --baseline-until");
    }
    if (baseline_.input == "-" && select_.input == "-") return FailUsage("only one side can be standard input");
    return {};
  }

  Result<DiffFormat> Format() const {
    if (format_) return *format_;
    const std::optional<FileFormat> named = FormatOfPath(output_);
    if (!named || boost::iends_with(output_, ".txt")) return DiffFormat::kTable;
    if (named == FileFormat::kFolded) return DiffFormat::kFolded;
    if (named == FileFormat::kHtml) return DiffFormat::kHtml;
    if (boost::iends_with(output_, ".json")) return DiffFormat::kJson;
    return FailUsage("a diff cannot be written as {}: end the name in .html, .folded, .json or .txt", NameOf(*named));
  }

  Result<Scaling> Compare(Side& before, Side& after, bool draws) const {
    TopRequest request{.key = draws ? GroupKey::kFunction : key_};
    PROFD_TRY(after.Fetch(request, draws));
    const bool one_history = before.source.daemon() != nullptr && after.source.daemon() != nullptr;
    if (one_history) PROFD_TRY(Assign(before.query, ApartFrom(before.query, after.query, after.top.info)));
    PROFD_TRY(before.Fetch(request, draws));
    if (request.key == GroupKey::kFunction) request.merged_files = RebuiltFiles(before.top, after.top);
    std::erase_if(before.top.info.notes, [&](const std::string& note) { return after.top.info.notes.contains(note); });
    for (Side* side : {&before, &after}) {
      ExplainTop(side->source, side->query, side->top);
      if (!request.merged_files.empty()) PROFD_TRY(side->Fetch(request, draws));
    }
    auto scaling = unscaled_ ? NoScaling(before.top, after.top) : ScaleBaseline(before.top, after.top);
    if (scaling && !request.merged_files.empty()) scaling->explanation += " " + RebuiltNote(request.merged_files);
    return scaling;
  }

  std::string Render(const Side& before, const Side& after, const Scaling& scaling, DiffFormat format) const {
    if (format == DiffFormat::kFolded) return WriteFoldedDiff(*before.stacks, *after.stacks, scaling.factor);
    if (format == DiffFormat::kHtml)
      return FlameDiffHtml(*before.stacks, *after.stacks, scaling, {.selection = select_.selection});
    std::vector<DiffRow> rows = ComputeDiff(before.top, after.top, key_, scaling.factor);
    rows_.Apply(rows, format == DiffFormat::kTable);
    if (format == DiffFormat::kJson) return DiffToJson(rows, scaling.factor, after.top.measure);
    return "\n" + DiffTable(rows, key_, after.top.measure);
  }

  SelectOptions select_;
  SelectOptions baseline_;
  std::optional<DiffFormat> format_;
  std::string output_;
  GroupKey key_ = GroupKey::kFunction;
  RowLimit rows_;
  bool unscaled_ = false;
};

const Registration<DiffCommand> kDiff("diff", "Show what grew and what shrank, between two files or two ranges",
                                      "  profctl diff --baseline-since 2h --baseline-until 1h --since 10m\n"
                                      "  profctl diff --type memory --baseline-until 1h --unit billing\n"
                                      "  profctl diff --baseline old.pprof --input new.pprof -o change.html\n");

}  // namespace
}  // namespace profd::cli::commands
