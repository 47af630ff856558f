#include <fmt/ranges.h>
#include <re2/re2.h>

#include "profd/base/calendar.h"
#include "profd/base/text.h"
#include "profd/flame/live_page.h"

namespace profd {
namespace {

std::string WithoutFlags(std::string text) {
  static const RE2 kSelector = [] {
    std::vector<std::string_view> names;
    for (const SelectorInfo& selector : Selectors()) names.push_back(selector.name);
    return RE2(fmt::format(R"((^|\s)`?--({})\b`?)", fmt::join(names, "|")));
  }();
  static const RE2 kBy(R"(`(?:profctl )?top --by (\w+)`)");
  static const RE2 kType(R"(`?(?:top )?--type (\w+)`?)");
  static const RE2 kThreads("`threads`");
  static const RE2 kTop("`top`");
  static const RE2 kSince("--since|'since'");
  static const RE2 kUntil("--until|'until'");
  RE2::GlobalReplace(&text, kBy, R"(grouping by \1)");
  RE2::GlobalReplace(&text, kType, R"(the type \1)");
  RE2::GlobalReplace(&text, kThreads, "the view Threads");
  RE2::GlobalReplace(&text, kTop, "the view Functions");
  RE2::GlobalReplace(&text, kSince, "'from'");
  RE2::GlobalReplace(&text, kUntil, "'to'");
  RE2::GlobalReplace(&text, kSelector, R"(\1the \2 filter)");
  return text;
}

}  // namespace

std::string PageWords(std::string_view message, WallTime latest) {
  static const RE2 kTime(R"((.*?)\b((\d{4}-\d\d-\d\d )?\d\d:\d\d:\d\d(?:\.\d+)?)\b)");
  const std::string text = WithoutFlags(Printable(message));
  latest += std::chrono::minutes(1);
  re2::StringPiece rest(text);
  std::string words;
  for (std::string before, time, date; RE2::Consume(&rest, kTime, &before, &time, &date);) {
    const size_t dot = std::min(time.find('.'), time.size());
    const Result<WallTime> parsed = ParseTime(time.substr(0, dot), latest);
    // A clock time that follows a date is of the 24 hours from then.
    if (parsed && !date.empty()) latest = *parsed + std::chrono::hours(24) - std::chrono::seconds(1);
    words += before;
    words += parsed ? fmt::format("<{} {}>{}", date.empty() ? "clock" : "date",
                                  parsed->time_since_epoch() / std::chrono::milliseconds(1), time.substr(dot))
                    : time;
  }
  return words.append(rest.data(), rest.size());
}

}  // namespace profd
