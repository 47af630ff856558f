#include "cli/tui/top_screen.h"

#include <poll.h>

#include <array>
#include <set>

#include "cli/common/stop_signals.h"
#include "cli/tui/background.h"
#include "cli/tui/layout.h"
#include "cli/tui/terminal.h"

namespace profd::cli::tui {
namespace {

// Each refresh makes the daemon close its window in progress.
constexpr Duration kRefreshPeriod = std::chrono::seconds(2);
// A long range is refreshed less often, so that looking takes at most this share of the daemon's time.
constexpr int kRestPerRequestTime = 10;
// Most listings take less, so keys typed ahead act on the rows that they were meant for.
constexpr std::chrono::milliseconds kListingPatience(150);
// A resize that comes just before poll does not interrupt it.
constexpr int kLongestSleepMs = 500;

double OwnCpus(const Status& now, const std::optional<Status>& before) {
  const bool same_run = before && before->pid == now.pid && before->uptime < now.uptime;
  const Duration cpu = now.health.own_cpu - (same_run ? before->health.own_cpu : Duration());
  const Duration time = now.uptime - (same_run ? before->uptime : Duration());
  return time > Duration() ? Seconds(cpu) / Seconds(time) : 0;
}

// Keeps a view's listing up to date, without ever waiting for the daemon.
class TopFeed {
 public:
  TopFeed(TopView& view, const DaemonClient* daemon, SharedCapture first)
      : view_(view), daemon_(daemon), file_(daemon == nullptr ? first : nullptr) {
    Accept(std::move(first));
    view_.Show(ComputeListing(capture_, view_.question()));
  }

  // Takes in what has finished, and starts what is due.
  void Advance() {
    if (std::optional<Result<SharedCapture>> fetched = fetch_.Take()) OnFetched(*fetched);
    if (std::optional<Listing> listing = list_.Take()) {
      if (listing->question == view_.question() && view_.Satisfies(*listing->capture)) view_.Show(std::move(*listing));
    }
    // Pausing keeps the capture on show, even if a newer one had arrived, and going back starts from the last.
    for (const SharedCapture& kept : {view_.listing().capture, view_.levels().back().capture, file_}) {
      if (kept == nullptr || view_.Satisfies(*capture_) || !view_.Satisfies(*kept)) continue;
      capture_ = kept;
      next_refresh_ = MonoNow();
    }
    if (!fetch_.busy() && FetchIsDue()) {
      asked_ = view_.wanted();
      asked_at_ = MonoNow();
      if (file_) {
        fetch_.Start([file = file_, request = asked_] { return ReportOnFile(file->profile, request); });
      } else {
        fetch_.Start([daemon = *daemon_, request = asked_] { return CaptureFromDaemon(daemon, request); });
      }
    }
    const bool listed = view_.listing().capture == capture_ && view_.listing().question == view_.question();
    if (!list_.busy() && !listed && view_.Satisfies(*capture_)) {
      list_.Start([capture = capture_, question = view_.question()] { return ComputeListing(capture, question); });
    }
  }

  void AdvanceAfterKey() {
    Advance();
    if (view_.listing().question == view_.question()) return;
    list_.WaitFor(kListingPatience);
    Advance();
  }

  DaemonNews news() const {
    const bool overdue = !file_ && fetch_.busy() && MonoNow() - asked_at_ > 3 * kRefreshPeriod;
    if (overdue && news_.problem.empty()) return {"the daemon has not answered yet", news_.own_cpus};
    return news_;
  }
  int fetch_fd() const { return fetch_.fd(); }
  int list_fd() const { return list_.fd(); }

 private:
  bool FetchIsDue() const {
    const bool satisfied = view_.Satisfies(*capture_);
    if (!satisfied && (asked_ != view_.wanted() || news_.problem.empty())) return true;
    return !file_ && (!satisfied || !view_.wanted().until) && MonoNow() >= next_refresh_;
  }

  void OnFetched(const Result<SharedCapture>& fetched) {
    news_.problem = fetched ? "" : fetched.error().message;
    if (fetched && view_.Satisfies(**fetched)) Accept(*fetched);
    const Duration rest = fetched ? kRestPerRequestTime * (MonoNow() - asked_at_) : Duration();
    next_refresh_ = MonoNow() + std::clamp(rest, kRefreshPeriod, 5 * kRefreshPeriod);
  }

  void Accept(SharedCapture capture) {
    if (capture->status) news_.own_cpus = OwnCpus(*capture->status, capture_ ? capture_->status : std::nullopt);
    capture_ = std::move(capture);
  }

  TopView& view_;
  const DaemonClient* daemon_;  // null for a file
  SharedCapture file_;
  SharedCapture capture_;
  DaemonNews news_;
  CaptureRequest asked_;
  MonoTime asked_at_;
  MonoTime next_refresh_ = MonoNow() + kRefreshPeriod / 2;
  Background<Result<SharedCapture>> fetch_;
  Background<Listing> list_;
};

Result<SharedCapture> CaptureWhole(const ProfileSource& file, ProfileQuery query) {
  query.selection = Everything();
  Result<Profile> profile = file.Fetch(query);
  PROFD_TRY(profile);
  return CaptureOfFile(std::move(*profile));
}

bool HasSeveralProcesses(const Profile& profile) {
  std::set<int32_t> pids;
  for (const ThreadRow& row : profile.threads()) pids.insert(profile.names[row.task].pid);
  return pids.size() - pids.count(0) > 1;
}

void RunUntilQuit(Terminal& terminal, TopView& view, TopFeed& feed, int stop_fd) {
  TopLayout layout;
  while (true) {
    feed.Advance();
    while (const std::optional<char32_t> key = terminal.ReadKey()) {
      if (!view.OnKey(*key, layout.page())) return;
      feed.AdvanceAfterKey();
    }
    terminal.Draw(layout.Lines(view, feed.news(), terminal.size()));

    std::array<pollfd, 4> watched = {
        {{stop_fd, POLLIN}, {terminal.key_fd(), POLLIN}, {feed.fetch_fd(), POLLIN}, {feed.list_fd(), POLLIN}}};
    poll(watched.data(), watched.size(), kLongestSleepMs);
    if (watched[0].revents != 0 || (watched[1].revents & (POLLHUP | POLLERR)) != 0) return;
  }
}

}  // namespace

Result<> RunTopScreen(const ProfileSource& source, const ProfileQuery& query, const std::optional<TopRequest>& request,
                      const std::string& input) {
  PROFD_TRY(Selector::Create(query.selection));
  SharedCapture first;
  if (source.daemon() == nullptr) PROFD_TRY(Assign(first, CaptureWhole(source, query)));
  const bool on_processes = !request && (first == nullptr || HasSeveralProcesses(first->profile));
  TopView view(query, request.value_or(TopRequest{}), input == "-" ? "standard input" : input,
               on_processes ? Sheet::kProcesses : Sheet::kGroups);
  if (first == nullptr) PROFD_TRY(Assign(first, CaptureFromDaemon(*source.daemon(), view.wanted())));
  TopFeed feed(view, source.daemon(), std::move(first));
  const Result<StopSignals> signals = StopSignals::Catch();
  PROFD_TRY(signals);
  const Result<std::unique_ptr<Terminal>> terminal = Terminal::Open();
  PROFD_TRY(terminal);
  RunUntilQuit(**terminal, view, feed, signals->fd());
  return {};
}

}  // namespace profd::cli::tui
