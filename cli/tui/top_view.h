#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/tui/listing.h"
#include "profd/api/profile_query.h"

namespace profd::cli::tui {

enum class RowOrder : uint8_t { kRank, kTotal, kName };

// One step of drilling down.
struct Level {
  Question question;
  std::string crumb;  // how we got here: "process redis-server"
  Duration length{};  // of the range
  // The rows that were opened, as selectors for a report. None if there are no selectors for them.
  std::optional<decltype(Selection::labels)> scope = decltype(Selection::labels)();
  bool is_aside = false;  // another look at what the level above is of
  SharedCapture capture;  // that it last showed, so that going back is at once
  std::string filter;
  // The cursor stays on this row as the order changes, or with none, where it is.
  std::optional<std::pair<RowRole, std::string>> cursor_row;
  int cursor = 0;
};

// What the user has asked to see, and the rows that answer it. It knows nothing of terminals or sockets.
class TopView {
 public:
  TopView(const ProfileQuery& query, const TopRequest& request, std::string input, Sheet sheet = Sheet::kGroups);

  // `page` is how many rows the table has room for. False to quit.
  bool OnKey(char32_t key, int page);
  void Show(Listing listing);

  // What the listing should be made from.
  CaptureRequest wanted() const;
  const Question& question() const { return levels_.back().question; }
  // False while the rows are those of an earlier question or range.
  bool answered() const;

  const std::string& input() const { return input_; }
  const std::vector<Level>& levels() const { return levels_; }
  const Listing& listing() const { return listing_; }
  // Filtered and sorted.
  const std::vector<const ListedRow*>& rows() const { return rows_; }
  RowOrder order() const { return order_; }
  bool stalls_by_time() const { return stalls_by_time_; }
  bool shows_rates() const { return shows_rates_; }
  bool shows_help() const { return shows_help_; }
  bool typing() const { return typing_; }
  // Why the last key did nothing.
  const std::string& refusal() const { return refusal_; }

  // Whether `capture` holds what is wanted, however old it is.
  bool Satisfies(const Capture& capture) const;

 private:
  void OnTyping(char32_t key);
  bool OnCursorKey(char32_t key, int page);
  bool OnSelectionKey(char32_t key);
  bool OnHistoryKey(char32_t key);
  bool OnSheetKey(char32_t key);
  void OnViewKey(char32_t key);

  void Arrange();
  void MoveCursor(int to);
  void DrillDown();
  void OpenGroup(const ListedRow& picked);
  void Follow(const Finding& finding);
  void LookAside(Sheet sheet, GroupKey key);
  Level Below(std::string crumb) const;
  void GoBack();
  void Sort();
  void SetType(TypeChoice type);
  void Regroup(int step);
  Duration length() const { return levels_.back().length; }
  void TogglePause();
  void StepHistory(bool forward);
  void ChangeLength(bool longer);

  std::string input_;  // empty for the daemon
  std::optional<WallTime> until_;
  SharedCapture paused_on_;
  std::vector<Level> levels_;
  Listing listing_;
  std::vector<const ListedRow*> rows_;
  RowOrder order_;
  bool stalls_by_time_ = false;
  bool shows_rates_ = true;
  bool shows_help_ = false;
  bool typing_ = false;
  std::string refusal_;
};

}  // namespace profd::cli::tui
