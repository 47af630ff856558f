#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/tui/capture.h"
#include "profd/query/selection.h"
#include "profd/query/top.h"

namespace profd::cli::tui {

// What the screen lists.
struct Question {
  Selection selection;
  GroupKey key = GroupKey::kFunction;
  Sheet sheet = Sheet::kGroups;
  std::vector<std::pair<GroupKey, std::string>> within;  // the rows that were opened to get here
  std::optional<std::string> function;                   // its callers and callees, in place of a grouping
  std::vector<std::string> text;                         // the lines of Sheet::kOneStall
  bool operator==(const Question&) const = default;
};

enum class RowRole : uint8_t { kGroup, kCaller, kSubject, kSelf, kCallee };

struct ListedRow {
  TopRow row;  // in a report, the name is its text
  RowRole role = RowRole::kGroup;

  // Of a process.
  int64_t cpu = 0;
  int64_t waiting = 0;  // not for work
  int64_t memory = 0;
  std::string user;
  std::string service;

  // Both point into the capture.
  const Stall* stall = nullptr;
  const Finding* finding = nullptr;
};

struct Listing {
  Question question;
  SharedCapture capture;
  std::vector<ListedRow> rows;
  int64_t total = 0;  // what the shares are of
  Measure measure;
  std::vector<std::string> notes;
  std::string hint;  // less urgent than those
};

Listing ComputeListing(const SharedCapture& capture, const Question& question);

// The waits that the table of processes shows.
constexpr TypeChoice WaitsOf(TypeChoice type) {
  return type == TypeChoice::kRunnable || type == TypeChoice::kBlocked ? type : TypeChoice::kOffCpu;
}

// All that is known of it, with its stacks.
std::vector<std::string> StallLines(const Stall& stall);

}  // namespace profd::cli::tui
