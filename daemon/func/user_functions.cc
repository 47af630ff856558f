#include "daemon/func/user_functions.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "daemon/func/probe_target.h"
#include "profd/base/near_names.h"

namespace profd::func {
namespace {

std::string FileNameOf(std::string_view path) { return std::string(path.substr(path.rfind('/') + 1)); }

Result<UserFunction> Locate(const ProbedProcess& process, const symbols::MappedFile& file,
                            const elf::FunctionMatch& match) {
  UserFunction function{&match, FileNameOf(file.path)};
  for (const elf::ProbePlan& plan : match.plans) {
    const uint64_t start = process.AddressOf(file, plan.start).value_or(0);
    const bool chosen = start != 0 && plan.choice_at != 0 && process.ReadPointer(start + plan.choice_at) == start;
    if (chosen) function.plans.clear();
    function.plans.emplace(start, &plan);
    if (chosen) break;
  }
  for (const auto& [start, plan] : function.plans) {
    if (plan->points.empty()) return Fail("{}", plan->problem);
    if (start == 0) return Fail("its code is not mapped from the file");
  }
  return function;
}

}  // namespace

UserFunctions UserFunctionFinder::Find(const ProbedProcess& process) {
  programs_.insert(FileNameOf(process.program()));
  const std::vector<symbols::MappedFile> files = process.Files();
  UserFunctions found;
  std::vector<std::string> names;
  std::map<uint64_t, std::string> probed;
  bool cut = false;
  for (const symbols::MappedFile& file : files) {
    const auto known = files_.insert_or_assign(std::string(file.path), file).first;
    known->second.path = known->first;
    const Result<elf::FunctionMatches>& matches = finder_.Find(file);
    if (!matches) continue;
    found.starts_processes |= matches->starts_processes;
    cut |= matches->cut;
    for (const elf::FunctionMatch& match : matches->functions) {
      names.push_back(match.name);
      Result<UserFunction> function = Locate(process, file, match);
      if (!function) {
        found.omissions.push_back(
            fmt::format("{} in {} cannot be probed: {}", match.name, FileNameOf(file.path), function.error().message));
      } else if (const auto [first, added] = probed.emplace(function->plans.begin()->first, match.name); !added) {
        found.omissions.push_back(
            fmt::format("{} is the same code as {}, which has the calls of both", match.name, first->second));
      } else {
        found.functions.push_back(std::move(*function));
      }
    }
  }
  // A static program need not show what it calls.
  found.starts_processes |= files.size() == 1 && names.empty();
  if (cut || names.size() > kProbeMaxFunctions) return {{}, {TooManyMatchesText(glob_, names)}, found.starts_processes};
  return found;
}

std::optional<elf::ProbePoint> UserFunctionFinder::PointAt(const ProbedProcess& process, uint64_t address) {
  const process::Mapping* mapping = process.MappingAt(address);
  if (mapping == nullptr) return std::nullopt;
  auto point = finder_.PointAt(process.Describe(*mapping), mapping->FileOffsetOf(address));
  return point && point->file_offset == mapping->FileOffsetOf(address) ? point : std::nullopt;
}

std::string UserFunctionFinder::ExplainNoMatch() {
  if (programs_.empty()) return "the command ended before its program was loaded";
  NearNames near(glob_);
  std::string unread;
  for (const auto& [path, file] : files_) {
    const Result<elf::FunctionMatches>& matches = finder_.Find(file);
    if (!matches) {
      unread += fmt::format("; {} could not be read ({})", path, matches.error().message);
    } else if (const auto hosts = finder_.InlinedInto(file); !hosts.empty()) {
      return fmt::format("'{}' has been inlined, so there is no call to probe; try a function that it is part of: {}",
                         glob_, fmt::join(hosts, ", "));
    } else {
      for (const std::string& name : matches->near_matches) near.Offer(name);
    }
  }
  return fmt::format(
      "no function matches '{}' in {} or the libraries loaded so far: it may have been inlined, or its symbol "
      "stripped{}{}",
      glob_, fmt::join(programs_, ", "), unread, NearMatchesText(near.Best()));
}

std::vector<std::string> UserFunctionFinder::NotesOnInlining() {
  std::vector<std::string> notes;
  for (const auto& [path, file] : files_) {
    const Result<elf::FunctionMatches>& matches = finder_.Find(file);
    if (!matches || matches->functions.empty()) continue;
    if (const auto hosts = finder_.InlinedInto(file); !hosts.empty()) {
      notes.push_back(
          fmt::format("calls that were inlined are not counted, such as those in {}", fmt::join(hosts, ", ")));
    }
  }
  return notes;
}

}  // namespace profd::func
