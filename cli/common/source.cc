#include "cli/common/source.h"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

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

Result<Profile> ReadProfileAt(const std::string& path) {
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return FailErrno(path);
  return ReadProfileFrom(file.get(), path);
}

}  // namespace

Result<ProfileSource> ProfileSource::Open(const Globals& globals, const std::string& input) {
  ProfileSource source;
  if (input.empty()) {
    source.client_.emplace(globals.socket);
    return source;
  }
  source.input_ = input == "-" ? "standard input" : input;
  PROFD_TRY(Assign(source.file_, input == "-" ? ReadProfileFrom(STDIN_FILENO, source.input_) : ReadProfileAt(input)));
  std::error_code ignored;
  source.can_read_again_ = input != "-" && std::filesystem::is_regular_file(input, ignored);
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
  if (given_away_) {
    PROFD_TRY(Assign(file_, ReadProfileAt(input_)));
    given_away_ = false;
  }
  const TimeRange& range = file_.info.range;
  if (range != TimeRange{} && (query.since > range.end || query.until.value_or(WallTime::max()) < range.start)) {
    return Fail("{} covers {}, which is outside the range: leave out --since and --until", input_,
                FormatTimeRange(range));
  }
  if (!gives_away_) return Select(file_, query.selection);
  const Result<Selector> selector = Selector::Create(query.selection);
  PROFD_TRY(selector);
  Profile selected = std::exchange(file_, {});
  given_away_ = std::exchange(gives_away_, false);
  selector->Apply(selected);
  return selected;
}

Result<> ProfileSource::NarrowToLastKill(ProfileQuery& query) {
  query.selection.type = TypeChoice::kMemory;
  PROFD_TRY(Assign(file_, FetchLastVictim([this](const ProfileQuery& kills) { return Fetch(kills); }, query)));
  can_read_again_ = false;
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
