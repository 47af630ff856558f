#include "cli/common/source.h"

#include <unistd.h>

#include "profd/api/last_kill.h"
#include "profd/base/calendar.h"
#include "profd/base/file.h"
#include "profd/format/input.h"
#include "profd/query/stack_edits.h"

namespace profd::cli {
namespace {

// As the daemon's answers are, so that a file and the daemon print the same figures.
void RoundToMicroseconds(Top& top) {
  const auto round = [](auto&... values) { ((values = (values + 500) / 1000 * 1000), ...); };
  round(top.total, top.idle, top.neighbours.self, top.neighbours.total);
  for (auto* rows : {&top.rows, &top.neighbours.callers, &top.neighbours.callees}) {
    for (TopRow& row : *rows) round(row.self, row.total, row.idle, row.error);
  }
}

}  // namespace

Result<ProfileSource> ProfileSource::Open(const Globals& globals, const std::string& input) {
  ProfileSource source;
  if (input.empty()) {
    source.client_.emplace(globals.socket);
    return source;
  }
  source.input_ = input == "-" ? "standard input" : input;
  const auto bytes =
      input == "-" ? ReadAll(STDIN_FILENO, source.input_, kMaxInputBytes) : ReadFile(input, kMaxInputBytes);
  PROFD_TRY(bytes);
  auto profile = ReadProfile(*bytes);
  if (!profile) return Fail("cannot read {}: {}", source.input_, profile.error().message);
  source.file_ = std::move(*profile);
  return source;
}

Result<ProfileSource> ProfileSource::OpenOrStart(const Globals& globals, const std::string& input) {
  auto source = Open(globals, input);
  if (!source || !source->client_ || globals.socket_given || geteuid() != 0 || !source->client_->Absent()) {
    return source;
  }
  PROFD_TRY(Assign(source->private_daemon_, PrivateDaemon::Start({})));
  source->client_ = source->private_daemon_->client();
  return source;
}

void ProfileSource::FitType(Selection& selection) const {
  const auto is_memory = [](const Sample& sample) { return sample.key.type == SampleType::kMemory; };
  const bool only_memory = !file_.samples().empty() && std::ranges::all_of(file_.samples(), is_memory);
  if (only_memory) selection.type = TypeChoice::kMemory;
}

Result<Profile> ProfileSource::Fetch(const ProfileQuery& query) const {
  if (client_) {
    auto profile = client_->GetProfile(query);
    if (profile && query.since_is_default) ForgetLeadingGap(profile->info);
    return profile;
  }
  const TimeRange& range = file_.info.range;
  if (range != TimeRange{} && (query.since > range.end || query.until.value_or(WallTime::max()) < range.start)) {
    return Fail("{} covers {}, which is outside the range: leave out --since and --until", input_,
                FormatTimeRange(range));
  }
  return Select(file_, query.selection);
}

Result<> ProfileSource::NarrowToLastKill(ProfileQuery& query) {
  query.selection.type = TypeChoice::kMemory;
  PROFD_TRY(Assign(file_, FetchLastVictim([this](const ProfileQuery& kills) { return Fetch(kills); }, query)));
  client_.reset();
  query = {.selection = query.selection};
  return {};
}

Result<Top> ProfileSource::FetchTop(const TopQuery& query) const {
  if (client_) {
    auto top = client_->GetTop(query);
    if (top && query.profile.since_is_default) ForgetLeadingGap(top->info);
    return top;
  }
  auto selected = Fetch(query.profile);
  PROFD_TRY(selected);
  MergeUnnamedCode(*selected, query.top.merged_files);
  Result<Top> top = ComputeTop(*selected, query.top, query.profile.selection);
  if (top && top->measure.unit == kNanoseconds) RoundToMicroseconds(*top);
  return top;
}

}  // namespace profd::cli
