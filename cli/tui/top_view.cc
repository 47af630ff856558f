#include "cli/tui/top_view.h"

#include <algorithm>
#include <array>
#include <boost/nowide/convert.hpp>
#include <cstring>

#include "cli/tui/screen.h"
#include "profd/api/selector_words.h"

namespace profd::cli::tui {
namespace {

constexpr std::array<int, 8> kLengthsInSeconds = {2, 10, 60, 300, 900, 3600, 6 * 3600, 24 * 3600};
// People look for a stall some minutes after it.
constexpr Duration kStallsLength = std::chrono::minutes(15);

template <typename Enum>
Enum Cycled(Enum value, int step, size_t count = kEnumNames<Enum>.size()) {
  return static_cast<Enum>((Index(value) + count + step) % count);
}

// Where Enter leads.
GroupKey KeyBelow(GroupKey key) {
  if (key == By("process") || key == By("pid") || key == By("command")) return By("thread");
  const bool names_code = key == By("thread") || key == By("module") || key == By("workqueue");
  return names_code ? GroupKey::kFunction : By("process");
}

// Narrows `labels` to one row of a table by `key`. False if no selector can.
bool SelectRow(const Profile& profile, GroupKey key, const TopRow& row, decltype(Selection::labels)& labels) {
  const LabelTraits* label = TaskLabelOf(key);
  if (label == nullptr) label = SampleLabelOf(key);
  if (label == nullptr) return false;
  std::string option(label->option);
  std::vector<std::string> values = {row.name};
  if (key == By("pid")) {
    if (row.pid == 0) option = "command";
    values = {row.pid == 0 ? row.command : std::to_string(row.pid)};
  } else if (key == By("thread")) {
    // Threads that nobody named are told apart by their start functions, which no selector takes.
    std::vector<std::string> tids;
    for (const ThreadRow& thread : profile.threads()) {
      const Task task = profile.names[thread.task];
      if (task.start_function == StringId::kEmpty || profile.names.ThreadLabel(thread.task) != row.name) continue;
      if (task.tid == 0) return false;
      tids.push_back(std::to_string(task.tid));
    }
    if (!tids.empty()) std::tie(option, values) = std::pair("tid", tids);
  }
  labels[option] = values;
  return true;
}

void EraseLastLetter(std::string& text) {
  while (!text.empty() && (static_cast<unsigned char>(text.back()) & 0xc0U) == 0x80) text.pop_back();
  if (!text.empty()) text.pop_back();
}

}  // namespace

TopView::TopView(const ProfileQuery& query, const TopRequest& request, std::string input, Sheet sheet)
    : input_(std::move(input)),
      until_(query.until),
      levels_(
          {{.question = {query.selection, sheet == Sheet::kProcesses ? By("pid") : request.key, sheet},
            .length = std::chrono::round<std::chrono::milliseconds>(query.until.value_or(WallNow()) - query.since)}}),
      order_(request.order == profd::RowOrder::kTotal ? RowOrder::kTotal : RowOrder::kRank) {}

CaptureRequest TopView::wanted() const {
  const Question& asked = question();
  if (IsReport(asked.sheet)) return {length(), until_, false, {{asked.sheet == Sheet::kWhy, asked.selection}}};
  return {length(), until_, asked.sheet == Sheet::kProcesses || asked.selection.type != TypeChoice::kCpu};
}

bool TopView::Satisfies(const Capture& capture) const {
  const CaptureRequest& has = capture.request;
  const CaptureRequest wants = wanted();
  const bool same_end = paused_on_.get() == &capture || has.until == until_;
  return has.report == wants.report && (has.every_type || !wants.every_type) &&
         (!input_.empty() || (has.length == wants.length && same_end));
}

bool TopView::answered() const {
  return listing_.capture && listing_.question == question() && Satisfies(*listing_.capture);
}

void TopView::Show(Listing listing) {
  listing_ = std::move(listing);
  levels_.back().capture = listing_.capture;
  Arrange();
}

bool TopView::OnKey(char32_t key, int page) {
  if (key == kKeyQuit) return false;
  refusal_.clear();
  if (std::exchange(shows_help_, false) || OnCursorKey(key, page)) return true;
  if (typing_) {
    OnTyping(key);
  } else if (key == 'q') {
    return false;
  } else if (!OnSelectionKey(key) && !OnHistoryKey(key) && !OnSheetKey(key)) {
    OnViewKey(key);
  }
  return true;
}

void TopView::OnTyping(char32_t key) {
  std::string& filter = levels_.back().filter;
  if (key == kKeyEscape) filter.clear();
  if (key == kKeyEscape || key == kKeyEnter) {
    typing_ = false;
  } else if (key == kKeyBackspace) {
    EraseLastLetter(filter);
  } else if (key >= ' ' && key < kKeyUp) {
    filter += boost::nowide::narrow(std::wstring(1, static_cast<wchar_t>(key)));
  }
  Arrange();
}

bool TopView::OnCursorKey(char32_t key, int page) {
  const int all = static_cast<int>(rows_.size());
  const std::array<std::pair<char32_t, int>, 8> moves = {{{kKeyUp, -1},
                                                          {kKeyDown, 1},
                                                          {typing_ ? kKeyUp : U'k', -1},
                                                          {typing_ ? kKeyDown : U'j', 1},
                                                          {kKeyPageUp, -page},
                                                          {kKeyPageDown, page},
                                                          {kKeyHome, -all},
                                                          {kKeyEnd, all}}};
  const auto* const found = std::ranges::find(moves, key, &std::pair<char32_t, int>::first);
  if (found != moves.end()) MoveCursor(levels_.back().cursor + found->second);
  return found != moves.end();
}

// These hold for every level, so that going back does not undo them.
bool TopView::OnSelectionKey(char32_t key) {
  if (key == 't' || key == 'T') {
    SetType(Cycled(question().selection.type, key == 't' ? 1 : -1));
    return true;
  }
  for (Level& level : levels_) {
    Selection& selection = level.question.selection;
    if (key == 'c') {
      selection.charge = Cycled(selection.charge, 1);
    } else if (key == 'K') {
      selection.kernel_threads = Cycled(selection.kernel_threads, -1, 3);
    } else if (key == 'i') {
      selection.include_idle = !selection.include_idle;
    } else {
      return false;
    }
  }
  return true;
}

void TopView::SetType(TypeChoice type) {
  for (Level& level : levels_) level.question.selection.type = type;
}

bool TopView::OnHistoryKey(char32_t key) {
  if (std::u32string_view(U" p[]n+=-").find(key) == std::u32string_view::npos) return false;
  if (!input_.empty()) {
    refusal_ = "A file holds one range of time. Only the daemon has a history to move through.";
  } else if (key == ' ' || key == 'p') {
    TogglePause();
  } else {
    if (key == '[' || key == ']') StepHistory(key == ']');
    if (key == '+' || key == '=' || key == '-') ChangeLength(key != '-');
    if (key == 'n') until_.reset();
    paused_on_.reset();
  }
  return true;
}

bool TopView::OnSheetKey(char32_t key) {
  if (key == 'P') LookAside(Sheet::kProcesses, By("pid"));
  if (key == 'f') LookAside(Sheet::kGroups, GroupKey::kFunction);
  if (key == 'w') LookAside(Sheet::kGroups, By("waker"));
  if (key == 'S') LookAside(Sheet::kStalls, GroupKey::kFunction);
  if (key == 'y') LookAside(Sheet::kWhy, GroupKey::kFunction);
  return std::u32string_view(U"PfwSy").find(key) != std::u32string_view::npos;
}

void TopView::OnViewKey(char32_t key) {
  switch (key) {
    case kKeyEnter:
    case kKeyRight:
      return DrillDown();
    case kKeyEscape:
    case kKeyBackspace:
    case kKeyLeft:
      return GoBack();
    case 'g':
    case kKeyTab:
      return Regroup(1);
    case 'G':
    case kKeyBackTab:
      return Regroup(-1);
    case 's':
      return Sort();
    case 'u':
      shows_rates_ = !shows_rates_;
      return;
    case '/':
      typing_ = true;
      return MoveCursor(0);
    default:
      shows_help_ = key == '?' || key == 'h';
  }
}

// Processes are ranked by the type, so that Enter leads on to the time or memory that put a row first.
void TopView::Sort() {
  const TypeChoice type = question().selection.type;
  if (question().sheet == Sheet::kGroups) order_ = Cycled(order_, 1, 3);
  if (question().sheet == Sheet::kStalls) stalls_by_time_ = !stalls_by_time_;
  if (question().sheet == Sheet::kProcesses) {
    SetType(type == TypeChoice::kCpu      ? TypeChoice::kOffCpu
            : type == TypeChoice::kMemory ? TypeChoice::kCpu
                                          : TypeChoice::kMemory);
  }
  MoveCursor(0);
  Arrange();
}

void TopView::Arrange() {
  Level& level = levels_.back();
  rows_.clear();
  for (const ListedRow& row : listing_.rows) {
    const bool matches = std::ranges::any_of(
        std::array{&row.row.name, &row.user, &row.service},
        [&](const std::string* text) { return strcasestr(text->c_str(), level.filter.c_str()) != nullptr; });
    if (matches || row.role == RowRole::kSubject) rows_.push_back(&row);
  }
  std::ranges::stable_sort(rows_, [this](const ListedRow* a, const ListedRow* b) {
    if (a->stall != nullptr) return stalls_by_time_ && a->stall->start > b->stall->start;
    if (listing_.question.sheet != Sheet::kGroups) return false;
    if (a->role != b->role) return a->role < b->role;
    if (order_ == RowOrder::kName) return a->row.name < b->row.name;
    return order_ == RowOrder::kTotal && a->row.total > b->row.total;
  });
  if (listing_.question != level.question) return;

  const auto found = std::ranges::find_if(
      rows_, [&](const ListedRow* row) { return level.cursor_row == std::pair(row->role, row->row.name); });
  if (found != rows_.end()) level.cursor = static_cast<int>(found - rows_.begin());
  level.cursor = std::max(0, std::min(level.cursor, static_cast<int>(rows_.size()) - 1));
}

void TopView::MoveCursor(int to) {
  Level& level = levels_.back();
  level.cursor = std::max(0, std::min(to, static_cast<int>(rows_.size()) - 1));
  level.cursor_row.reset();
  if (level.cursor > 0) level.cursor_row = {rows_[level.cursor]->role, rows_[level.cursor]->row.name};
}

Level TopView::Below(std::string crumb) const {
  return {.question = question(), .crumb = std::move(crumb), .length = length(), .scope = levels_.back().scope};
}

void TopView::DrillDown() {
  if (rows_.empty() || listing_.question != question() || question().sheet == Sheet::kOneStall) return;
  const ListedRow& picked = *rows_[levels_.back().cursor];
  if (picked.role == RowRole::kSubject || picked.role == RowRole::kSelf) return;
  levels_.back().cursor_row = {picked.role, picked.row.name};
  if (picked.finding != nullptr) return Follow(*picked.finding);
  if (picked.stall == nullptr) return OpenGroup(picked);
  levels_.push_back(Below(Describe(picked.stall->who)));
  levels_.back().question.sheet = Sheet::kOneStall;
  levels_.back().question.text = StallLines(*picked.stall);
}

void TopView::OpenGroup(const ListedRow& picked) {
  const GroupKey key = question().key;
  Level below = Below(picked.row.name);
  below.question.sheet = Sheet::kGroups;
  if (key == GroupKey::kFunction) {
    below.question.function = picked.row.name;
    below.cursor_row = {RowRole::kSubject, picked.row.name};
  } else {
    below.question.within.emplace_back(key, picked.row.name);
    below.question.key = KeyBelow(key);
    below.crumb = fmt::format("{} {}", NameOf(key), picked.row.name);
    if (below.scope && !SelectRow(listing_.capture->profile, key, picked.row, *below.scope)) below.scope.reset();
  }
  levels_.push_back(std::move(below));
}

void TopView::Follow(const Finding& finding) {
  const NextStep& step = finding.next;
  Level below = Below("");
  Question& next = below.question;
  next.sheet = step.command == "stalls" ? Sheet::kStalls : Sheet::kGroups;
  next.selection.type = TypeChoice::kCpu;
  if (step.whole_machine) next.selection = {};
  below.scope.emplace();  // the selection has it by now
  bool understood = step.command == "stalls" || step.command == "top";
  for (const auto& [name, value] : step.options) next.selection.labels.erase(name);
  for (const auto& [name, value] : step.options) {
    understood &= (name == "by" ? Assign(next.key, ParseChoice<GroupKey>(value))
                                : SetSelector(next.selection, name, value.empty() ? "1" : value))
                      .has_value();
  }
  below.crumb = (step.whole_machine ? "everything" : finding.kind) + SelectorWords(next.selection);
  if (understood) return levels_.push_back(std::move(below));
  const WallTime end = until_.value_or(WallNow());
  refusal_ = "To see more, run: profctl " + CommandLineOf(step, {question().selection, end - length(), end});
}

void TopView::LookAside(Sheet sheet, GroupKey key) {
  size_t depth = levels_.size();
  const auto is_passing = [](const Level& level) { return level.is_aside || level.question.sheet == Sheet::kOneStall; };
  while (depth > 1 && (is_passing(levels_[depth - 1]) || levels_[depth - 1].question.function)) --depth;
  if (IsReport(sheet) && !levels_[depth - 1].scope) {
    refusal_ = "That cannot be asked of this row: press Esc to go back up first.";
    return;
  }
  levels_.resize(depth);
  const bool by_waker = key == By("waker");
  if (question().sheet != sheet || question().key != key ||
      (by_waker && question().selection.type != TypeChoice::kBlocked)) {
    constexpr auto kCrumbs = std::to_array<std::string_view>({"functions", "processes", "stalls", "why"});
    Level aside = Below(std::string(by_waker ? "wakers" : kCrumbs[Index(sheet)]));
    aside.is_aside = true;
    aside.question.sheet = sheet;
    aside.question.key = key;
    if (by_waker) aside.question.selection.type = TypeChoice::kBlocked;
    if (IsReport(sheet)) {
      aside.length = std::max(aside.length, sheet == Sheet::kWhy ? kDefaultQueryLength : kStallsLength);
      aside.question.within.clear();
      for (const auto& [option, values] : *aside.scope) aside.question.selection.labels[option] = values;
    }
    levels_.push_back(std::move(aside));
  }
  Arrange();
}

void TopView::GoBack() {
  if (!levels_.back().filter.empty()) {
    MoveCursor(levels_.back().cursor);
    levels_.back().filter.clear();
    Arrange();
  } else if (levels_.size() > 1) {
    levels_.pop_back();
    Arrange();
  }
}

void TopView::Regroup(int step) {
  while (levels_.size() > 1 && (question().function || IsReport(question().sheet) || levels_.back().is_aside))
    levels_.pop_back();
  Level level = Below(levels_.back().crumb);
  // The table of processes comes after the last grouping, and before the first.
  const size_t count = kEnumNames<GroupKey>.size();
  const size_t place = Cycled(question().sheet == Sheet::kProcesses ? count : Index(question().key), step, count + 1);
  level.question.sheet = place == count ? Sheet::kProcesses : Sheet::kGroups;
  level.question.key = place == count ? By("pid") : static_cast<GroupKey>(place);
  levels_.back() = std::move(level);
  Arrange();
}

void TopView::TogglePause() {
  paused_on_.reset();
  if (until_) {
    until_.reset();
  } else if (listing_.capture && Satisfies(*listing_.capture) && listing_.capture->profile.info.range != TimeRange{}) {
    paused_on_ = listing_.capture;
    until_ = paused_on_->profile.info.range.end;
  } else {
    until_ = WallNow();
  }
}

// Old history has long windows, so step from the edge of what was really covered.
void TopView::StepHistory(bool forward) {
  const WallTime now = WallNow();
  TimeRange shown = {until_.value_or(now) - length(), until_.value_or(now)};
  if (listing_.capture && Satisfies(*listing_.capture) && listing_.capture->profile.info.range != TimeRange{}) {
    const TimeRange& covered = listing_.capture->profile.info.range;
    shown = {std::min(shown.start, covered.start), std::max(shown.end, covered.end)};
  }
  until_ = forward ? shown.end + length() : std::max(shown.start, WallTime() + length());
  if (*until_ >= now) until_.reset();
}

void TopView::ChangeLength(bool longer) {
  const Duration before = length();
  Duration after = before;
  for (const int seconds : kLengthsInSeconds) {
    const Duration offered = std::chrono::seconds(seconds);
    if (longer ? offered > before && after == before : offered < before) after = offered;
  }
  for (Level& level : levels_) {
    if (level.length == before) level.length = after;
  }
}

}  // namespace profd::cli::tui
