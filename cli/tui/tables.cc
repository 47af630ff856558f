#include "cli/tui/tables.h"

#include <algorithm>
#include <array>
#include <boost/algorithm/string/case_conv.hpp>
#include <cmath>

#include "profd/base/calendar.h"
#include "profd/base/text.h"
#include "profd/base/units.h"

namespace profd::cli::tui {
namespace {

constexpr int kValueWidth = 11;
constexpr int kShareWidth = 7;
constexpr int kRoleWidth = 9;

class GroupTable final : public Table {
 public:
  GroupTable(const TopView& view, int columns) : listing_(view.listing()), order_(view.order()) {
    const Duration observed = listing_.capture->profile.info.observed;
    if (view.shows_rates() && listing_.measure.IsTime()) observed_ = observed;
    const Question& question = listing_.question;
    has_self_ = !question.function && HasSelf(question.key);
    const bool has_modules =
        std::ranges::any_of(listing_.rows, [](const auto& row) { return !row.row.module.empty(); });
    if (has_modules && columns >= 80) module_width_ = std::min(columns / 6 + 1, 32);
    if (!has_self_ && columns >= 60) bar_width_ = std::min(columns / 5, 30);
  }

  ScreenLine Heading() const override {
    const bool by_self = has_self_ && order_ == RowOrder::kRank && listing_.question.key == GroupKey::kFunction;
    ScreenLine line{.paper = Paper::kHeading};
    if (has_self_) AddFigures(line, "SELF" + UnitTitle(), by_self ? "% v" : "%");
    AddFigures(line, "TOTAL" + UnitTitle(), order_ != RowOrder::kName && !by_self ? "% v" : "%");
    if (bar_width_ > 0) line.cells.push_back({"", Ink::kPlain, bar_width_ + 1});
    if (listing_.question.function) line.cells.push_back({"", Ink::kPlain, kRoleWidth});
    const std::string title = boost::to_upper_copy(std::string(NameOf(listing_.question.key)));
    AddNames(line, {title + (order_ == RowOrder::kName ? " v" : "")}, "MODULE");
    return line;
  }

  std::vector<ScreenLine> Row(const ListedRow& listed) const override {
    constexpr auto kRoleWords = std::to_array<std::string_view>({"", "caller", "function", "self", "callee"});
    const TopRow& row = listed.row;
    ScreenLine line;
    if (has_self_) AddFigures(line, Value(row.self), FormatShare(row.self, listing_.total));
    AddFigures(line, Value(row.total), FormatShare(row.total, listing_.total));
    if (bar_width_ > 0) {
      const double share = static_cast<double>(row.total) / static_cast<double>(std::max<int64_t>(listing_.total, 1));
      const auto length = static_cast<size_t>(std::lround(std::clamp(share, 0.0, 1.0) * bar_width_));
      line.cells.push_back({" " + std::string(length, '|'), Ink::kUser, bar_width_ + 1});
    }
    if (listed.role != RowRole::kGroup) {
      line.cells.push_back({std::string(kRoleWords[Index(listed.role)]), Ink::kQuiet, kRoleWidth, true});
    }
    AddNames(line, NameCell(listed), row.module);
    return {line};
  }

 private:
  std::string UnitTitle() const {
    if (observed_ <= Duration()) return "";
    return listing_.question.selection.type == TypeChoice::kCpu ? " CPUs" : " thr";
  }

  std::string Value(int64_t value) const {
    if (observed_ <= Duration()) return FormatValue(value, listing_.measure);
    const double rate = listing_.measure.Nanoseconds(value) / static_cast<double>(observed_.count());
    return fmt::format("{:.{}f}", rate, rate < 100 ? 3 : 1);
  }

  static Cell NameCell(const ListedRow& listed) {
    const TopRow& row = listed.row;
    if (row.idle > row.self / 2) return {row.name + " (idle)", Ink::kQuiet};
    if (listed.role == RowRole::kSubject) return {row.name, Ink::kAccent};
    if (row.kind == FrameKind::kKernel) return {row.name, Ink::kKernel};
    return {row.name, row.kind == FrameKind::kJit || row.kind == FrameKind::kScript ? Ink::kJit : Ink::kPlain};
  }

  static void AddFigures(ScreenLine& line, std::string value, std::string share) {
    line.cells.push_back({std::move(value), Ink::kPlain, kValueWidth, true});
    line.cells.push_back({std::move(share), Ink::kBold, kShareWidth, true});
  }

  void AddNames(ScreenLine& line, const Cell& name, const std::string& module) const {
    line.cells.push_back({"  " + name.text, name.ink, Cell::kRest});
    if (module_width_ > 0) line.cells.push_back({" " + module, Ink::kQuiet, module_width_});
  }

  const Listing& listing_;
  RowOrder order_;
  Duration observed_{};  // zero to show amounts in place of rates
  bool has_self_ = false;
  int module_width_ = 0;
  int bar_width_ = 0;
};

// As the screen narrows, the command is the last to lose room.
class ProcessTable final : public Table {
 public:
  ProcessTable(const TopView& view, int columns)
      : info_(view.listing().capture->profile.info),
        type_(view.listing().question.selection.type),
        rates_(view.shows_rates() && info_.observed > Duration()),
        user_width_(columns >= 60 && view.input().empty() ? 10 : 0),
        service_width_(columns >= 100 ? std::min(columns / 4, 40) : 0) {}

  ScreenLine Heading() const override {
    const TypeChoice waits = WaitsOf(type_);
    const auto title = [&](std::string name, const Measure& measure, TypeChoice type) {
      const bool ranks = type == type_ || (type_ == TypeChoice::kWall && type != TypeChoice::kMemory);
      return name.append(rates_ && measure.IsTime() ? "%" : "").append(ranks ? " v" : "");
    };
    const char* waiting = waits == TypeChoice::kOffCpu ? "WAIT" : waits == TypeChoice::kBlocked ? "BLOCK" : "RUNQ";
    return {Cells({"PID", "USER", title(info_.measure.IsTime() ? "CPU" : "EVENTS", info_.measure, TypeChoice::kCpu),
                   title(waiting, info_.TimeMeasure(), waits),
                   title("MEMORY", {"memory", "bytes"}, TypeChoice::kMemory), "COMMAND", "SERVICE"}),
            Paper::kHeading};
  }

  std::vector<ScreenLine> Row(const ListedRow& listed) const override {
    const TopRow& row = listed.row;
    return {
        {Cells({row.pid == 0 ? "" : std::to_string(row.pid), listed.user,
                Figure(listed.cpu, *MeasureOf(info_, TypeChoice::kCpu)), Figure(listed.waiting, info_.TimeMeasure()),
                listed.memory == 0 ? "-" : FormatSize(listed.memory), row.command, listed.service})}};
  }

 private:
  std::string Figure(int64_t value, const Measure& measure) const {
    if (!rates_ || !measure.IsTime()) return FormatValue(value, measure);
    return fmt::format("{:.1f}", 100 * measure.Nanoseconds(value) / static_cast<double>(info_.observed.count()));
  }

  std::vector<Cell> Cells(const std::array<std::string, 7>& texts) const {
    const auto& [pid, user, cpu, waiting, memory, command, service] = texts;
    std::vector<Cell> cells = {{pid, Ink::kPlain, 7, true},
                               {cpu, Ink::kBold, 9, true},
                               {waiting, Ink::kPlain, 9, true},
                               {memory, Ink::kPlain, 11, true},
                               {"  " + command, Ink::kPlain, Cell::kRest}};
    if (user_width_ > 0) cells.insert(cells.begin() + 1, {" " + user, Ink::kQuiet, user_width_});
    if (service_width_ > 0) cells.push_back({" " + service, Ink::kQuiet, service_width_});
    return cells;
  }

  const ProfileInfo& info_;
  TypeChoice type_;
  bool rates_;
  int user_width_;
  int service_width_;
};

class StallTable final : public Table {
 public:
  StallTable(const TopView& view, int columns) : by_time_(view.stalls_by_time()), columns_(columns) {}

  ScreenLine Heading() const override {
    return {Cells({by_time_ ? "START v" : "START", by_time_ ? "LENGTH" : "LENGTH v", "REASON", "WHO WAITED", "IN",
                   "BEHIND IT"}),
            Paper::kHeading};
  }

  std::vector<ScreenLine> Row(const ListedRow& listed) const override {
    const Stall& stall = *listed.stall;
    return {{Cells({FormatLocalTime(stall.start, "%T"), (stall.MayBeLonger() ? ">" : "") + FormatDuration(stall.length),
                    std::string(NameOf(stall.reason)), Name(stall.who), stall.place.function, Behind(stall)})}};
  }

 private:
  static std::string Name(const Who& who) {
    if (who.kind == TaskKind::kKernelThread) return who.thread;
    if (who.thread != who.process && !who.thread.empty()) return who.command + "/" + who.thread;
    return who.tid == who.pid || who.tid == 0 ? who.command : fmt::format("{}/{}", who.command, who.tid);
  }

  static std::string Behind(const Stall& stall) {
    if (!stall.quota.empty()) return "quota " + stall.quota;
    if (!stall.rivals.empty()) return Name(stall.rivals.front().who);
    return stall.wakers.empty() ? "" : Name(stall.wakers.front().who);
  }

  std::vector<Cell> Cells(const std::array<std::string, 6>& texts) const {
    const auto& [start, length, reason, who, function, behind] = texts;
    std::vector<Cell> cells = {{start, Ink::kPlain, 8},
                               {length, Ink::kBold, 10, true},
                               {"  " + reason, Ink::kPlain, 12},
                               {" " + who, Ink::kPlain, Cell::kRest}};
    const int share = (columns_ - 30) / (columns_ >= 110 ? 3 : 2);
    if (columns_ >= 110) cells.push_back({" " + function, Ink::kPlain, share});
    if (columns_ >= 70) cells.push_back({" " + behind, Ink::kAccent, share});
    return cells;
  }

  bool by_time_;
  int columns_;
};

// Findings, or the lines of one stall.
class ProseTable final : public Table {
 public:
  ProseTable(const TopView& view, int columns)
      : why_(view.listing().question.sheet == Sheet::kWhy), columns_(columns) {}

  ScreenLine Heading() const override {
    return {
        {{why_ ? "FINDINGS, THE WEIGHTIEST FIRST" : "ONE STALL, INNERMOST FUNCTIONS FIRST", Ink::kPlain, Cell::kRest}},
        Paper::kHeading};
  }

  std::vector<ScreenLine> Row(const ListedRow& listed) const override {
    const std::string& text = listed.row.name;
    if (text.empty() || text.starts_with(' ')) return {{{{text, Ink::kPlain, Cell::kRest}}}};
    return Wrapped({why_ ? "* " + text : text, why_ ? Ink::kPlain : Ink::kBold}, columns_, 2);
  }

 private:
  bool why_;
  int columns_;
};

}  // namespace

std::unique_ptr<Table> Table::Of(const TopView& view, int columns) {
  const Sheet sheet = view.listing().question.sheet;
  if (sheet == Sheet::kGroups) return std::make_unique<GroupTable>(view, columns);
  if (sheet == Sheet::kProcesses) return std::make_unique<ProcessTable>(view, columns);
  if (sheet == Sheet::kStalls) return std::make_unique<StallTable>(view, columns);
  return std::make_unique<ProseTable>(view, columns);
}

std::vector<ScreenLine> Wrapped(const Cell& text, int columns, int indent) {
  std::vector<ScreenLine> lines;
  int room = 0;
  for (const std::string_view word : Split(text.text, ' ')) {
    if (static_cast<int>(word.size()) >= room) {
      const int margin = lines.empty() ? 0 : indent;
      lines.push_back({{{std::string(margin, ' ').append(word), text.ink, Cell::kRest}}});
      room = columns + 1 - margin;
    } else {
      lines.back().cells[0].text.append(" ").append(word);
    }
    room -= static_cast<int>(word.size()) + 1;
  }
  return lines;
}

}  // namespace profd::cli::tui
