#include "cli/tui/layout.h"

#include <algorithm>
#include <array>

#include "cli/tui/hints.h"
#include "cli/tui/tables.h"

namespace profd::cli::tui {
namespace {

constexpr size_t kMostNoteLines = 4;
constexpr int kMostCauseLines = 6;

using KeyHelp = std::pair<std::string_view, std::string_view>;

constexpr auto kHelp = std::to_array<KeyHelp>({
    {"Up Down j k", "move; also PgUp, PgDn, Home and End"},
    {"Enter Right", "open: process, thread, function, callers; a stall; a finding"},
    {"Esc Left", "clear the filter, or go back up"},
    {"P f w", "the processes, functions or wakers of what the table is of"},
    {"S", "its stalls: single long waits, and who was behind each"},
    {"y", "why it is slow"},
    {"g G Tab", "next or previous grouping"},
    {"t T", "next or previous type: cpu, runnable, blocked, offcpu, wall, memory"},
    {"s", "sort by the next column"},
    {"/", "show only the rows that contain some text"},
    {"u", "show averages, or amounts of time"},
    {"c", "charge kernel work to the process that caused it"},
    {"K", "kernel threads: included, left out, or alone"},
    {"i", "treat the waits of idle threads like any other"},
    {"Space p", "pause the screen; the daemon goes on collecting"},
    {"[ ] n", "step back or forward through history, or return to now"},
    {"+ -", "a longer or shorter range"},
    {"q F10", "quit"},
    {"", ""},
    {"Self, total", "in the function itself, and with all that it calls"},
    {"CPUs, CPU%", "time divided by the range's length: 1.00 or 100% is one busy CPU"},
    {"thr, WAIT%", "the same for waits: one thread waiting throughout"},
});

std::vector<ScreenLine> HelpLines() {
  std::vector<ScreenLine> lines = {
      {{{" Keys of profctl top. Press any key to return.", Ink::kPlain, Cell::kRest}}, Paper::kHeading}};
  for (const auto& [keys, meaning] : kHelp) {
    lines.push_back({{{" " + std::string(keys), Ink::kAccent, 13}, {std::string(meaning)}}});
  }
  return lines;
}

// The most useful first, as a narrow screen loses the last.
std::vector<KeyHelp> FooterKeys(const TopView& view) {
  const Sheet sheet = view.question().sheet;
  const bool filters = !view.levels().back().filter.empty();
  std::vector<KeyHelp> keys = {{"?", "help"}, {"q", "quit"}};
  const auto add = [&](bool wanted, KeyHelp key) {
    if (wanted) keys.push_back(key);
  };
  add(sheet != Sheet::kOneStall, {"Enter", "open"});
  add(view.levels().size() > 1 || filters, {"Esc", "back"});
  if (filters) return keys;
  add(sheet == Sheet::kProcesses || sheet == Sheet::kStalls, {"s", "sort"});
  add(IsReport(sheet) || view.question().key != GroupKey::kFunction, {"f", "functions"});
  add(sheet != Sheet::kStalls, {"S", "stalls"});
  add(sheet != Sheet::kWhy, {"y", "why"});
  keys.insert(keys.end(), {{"w", "wakers"}, {"g", "group"}, {"t", "type"}});
  add(sheet == Sheet::kGroups, {"s", "sort"});
  add(true, {"/", "filter"});
  add(view.input().empty(), {"[ ]", "time"});
  return keys;
}

ScreenLine FooterLine(const TopView& view, int columns) {
  const std::string& filter = view.levels().back().filter;
  if (view.typing())
    return {{{"Filter: ", Ink::kAccent}, {filter + "_", Ink::kBold, Cell::kRest}, {"Enter keep  Esc clear"}}};
  ScreenLine line;
  for (const auto& [key, meaning] : FooterKeys(view)) {
    columns -= static_cast<int>(key.size() + meaning.size()) + 3;
    if (columns < 0) break;
    line.cells.insert(line.cells.end(), {{std::string(key), Ink::kAccent}, {fmt::format(" {}  ", meaning)}});
  }
  if (!filter.empty()) line.cells.push_back({"Filter: " + filter, Ink::kBold});
  return line;
}

std::vector<ScreenLine> NoteLines(const TopView& view, const DaemonNews& news, int columns) {
  std::vector<Cell> notes;
  if (!view.refusal().empty()) notes.push_back({view.refusal(), Ink::kBold});
  if (!news.problem.empty()) notes.push_back({"Trying again: " + news.problem, Ink::kAlarm});
  for (const std::string& note : view.listing().notes) notes.push_back({note, Ink::kQuiet});
  notes.push_back({view.listing().hint, Ink::kQuiet});

  std::vector<ScreenLine> lines;
  for (const Cell& note : notes)
    std::ranges::move(Wrapped({InKeysTerms(note.text), note.ink}, columns), std::back_inserter(lines));
  lines.resize(std::min(lines.size(), kMostNoteLines));
  return lines;
}

// What was behind the stall under the cursor. Its height is fixed, so that the table stays still.
std::vector<ScreenLine> CauseLines(const TopView& view, ScreenSize size) {
  const size_t cursor = view.levels().back().cursor;
  if (cursor >= view.rows().size() || view.rows()[cursor]->stall == nullptr) return {};
  std::vector<ScreenLine> lines(1);
  for (const std::string& line : StallLines(*view.rows()[cursor]->stall)) {
    if (line.empty()) break;
    std::ranges::move(Wrapped({line, lines.size() == 1 ? Ink::kBold : Ink::kPlain}, size.columns, 2),
                      std::back_inserter(lines));
  }
  lines.resize(std::min(kMostCauseLines + 1, size.rows / 3));
  return lines;
}

std::string WhyNoRows(const TopView& view) {
  if (!view.listing().rows.empty()) return "No row contains the filter's text.";
  const bool no_time = view.input().empty() && view.listing().capture->profile.info.observed == Duration();
  if (no_time) return "The daemon has nothing for this range.";
  if (!view.listing().capture->why.summary.empty()) return "Nothing stands out.";
  return view.listing().question.sheet == Sheet::kStalls ? "There are no stalls in this range."
                                                         : "No samples match this selection.";
}

}  // namespace

std::vector<ScreenLine> TopLayout::Lines(const TopView& view, const DaemonNews& news, ScreenSize size) {
  if (view.shows_help()) return HelpLines();
  std::vector<ScreenLine> lines = HeaderLines(view, news, size);
  std::vector<ScreenLine> below = CauseLines(view, size);
  std::ranges::move(NoteLines(view, news, size.columns), std::back_inserter(below));
  below.push_back(FooterLine(view, size.columns));
  const std::unique_ptr<Table> table = Table::Of(view, size.columns);
  lines.push_back(table->Heading());
  page_ = std::max(1, size.rows - static_cast<int>(lines.size() + below.size()));
  const size_t table_end = lines.size() + page_;

  // The first row is the nearest to the last screen's that shows the cursor, and leaves no needless space.
  const int count = static_cast<int>(view.rows().size());
  const int cursor = std::min(view.levels().back().cursor, count - 1);
  const auto page_ending_at = [&](int last) {
    int first = last + 1;
    for (int room = page_; first > 0 && (room -= static_cast<int>(table->Row(*view.rows()[first - 1]).size())) >= 0;)
      --first;
    return std::min(first, last);
  };
  first_row_ = std::max(0, std::min(std::clamp(first_row_, page_ending_at(cursor), cursor), page_ending_at(count - 1)));
  for (int row = first_row_; row < count && lines.size() < table_end; ++row) {
    for (ScreenLine& line : table->Row(*view.rows()[row])) {
      if (row == cursor) line.paper = Paper::kCursor;
      lines.push_back(std::move(line));
    }
  }
  if (count == 0) lines.push_back({{{"  " + WhyNoRows(view), Ink::kQuiet}}});
  lines.resize(table_end);
  lines.insert(lines.end(), below.begin(), below.end());
  return lines;
}

}  // namespace profd::cli::tui
