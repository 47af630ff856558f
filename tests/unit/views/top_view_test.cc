#include "cli/tui/top_view.h"

#include <gmock/gmock.h>
#include <pwd.h>

#include "cli/tui/hints.h"
#include "cli/tui/layout.h"
#include "cli/tui/owners.h"
#include "tests/unit/views/known_profile.h"

namespace profd::test {
namespace {

using std::chrono::minutes;
using std::chrono::seconds;

using testing::HasSubstr;

Profile StalledShop() {
  Profile profile = ShopProfile();
  AddShopStall(profile, profile.info.range.start);
  return profile;
}

// A view of the daemon, which answers with whatever the test chooses.
class TopKeys : public testing::Test {
 protected:
  void Answer(Profile profile = ShopProfile()) {
    const cli::tui::CaptureRequest wanted = view.wanted();
    const cli::tui::SharedCapture made =
        (wanted.report ? *cli::tui::ReportOnFile(profile, wanted) : cli::tui::CaptureOfFile(std::move(profile)));
    capture = std::make_shared<const cli::tui::Capture>(cli::tui::Capture{
        wanted, *Select(made->profile, Everything()), made->machine, made->cpus, {}, {}, made->stalls, made->why});
    view.Show(cli::tui::ComputeListing(capture, view.question()));
  }
  void Press(char32_t key) { ASSERT_TRUE(view.OnKey(key, 10)); }
  void OpenOnProcesses() { view = {{.since = range.start, .until = range.end}, {}, "", cli::tui::Sheet::kProcesses}; }
  // With one space for any run of them.
  std::string Screen(cli::tui::ScreenSize size = {80, 24}) const {
    std::string text;
    for (const cli::tui::ScreenLine& line : cli::tui::TopLayout().Lines(view, {}, size)) {
      for (const cli::tui::Cell& cell : line.cells) text += cell.text + (cell.width == 0 ? "" : " ");
      text += "\n";
    }
    text.erase(std::unique(text.begin(), text.end(), [](char a, char b) { return a == ' ' && b == ' '; }), text.end());
    return text;
  }
  std::string CursorRow() const { return view.rows().at(view.levels().back().cursor)->row.name; }

  TimeRange range = ShopProfile().info.range;
  cli::tui::TopView view{{.since = range.start, .until = range.end}, {}, ""};
  cli::tui::SharedCapture capture;
};

TEST_F(TopKeys, SteppingBackLeavesARolledUpWindowInOneKey) {
  Profile hour = ShopProfile();
  hour.info.range = {range.end - minutes(30), range.end + minutes(30)};
  Answer(std::move(hour));
  Press('[');
  EXPECT_EQ(view.wanted().until, range.end - minutes(30));
  EXPECT_FALSE(view.answered());
}

TEST_F(TopKeys, StartsInTheOrderThatWasAskedFor) {
  view = {{.since = range.start, .until = range.end}, {.order = RowOrder::kTotal}, ""};
  Answer();
  EXPECT_EQ(view.rows().at(0)->row.total,
            ComputeTop(*Select(ShopProfile(), {}), {.order = RowOrder::kTotal})->rows.at(0).total);
  EXPECT_EQ(view.order(), cli::tui::RowOrder::kTotal);
}

TEST_F(TopKeys, StepsAddUpWhileTheDaemonIsStillAnswering) {
  Answer();
  for (const char key : std::string_view("[[[]")) Press(key);
  EXPECT_EQ(view.wanted().until, range.end - seconds(20));
}

TEST_F(TopKeys, PausingKeepsTheProfileOnShow) {
  Press('n');
  Answer();
  Press(' ');
  EXPECT_EQ(view.wanted().until, range.end);
  EXPECT_TRUE(view.Satisfies(*capture));
  EXPECT_FALSE(view.Satisfies({.request = capture->request})) << "a refresh that was already under way";
  Press(' ');
  EXPECT_EQ(view.wanted().until, std::nullopt);
}

TEST_F(TopKeys, PlusAndMinusChangeTheLengthOfTheRange) {
  Press('+');
  EXPECT_EQ(view.wanted().length, minutes(1));
  for (const char key : std::string_view("----")) Press(key);
  EXPECT_EQ(view.wanted().length, seconds(2));
}

TEST_F(TopKeys, TheCursorFollowsItsRowWhenTheOrderChanges) {
  Answer();
  Press(cli::tui::kKeyDown);
  ASSERT_EQ(CursorRow(), "render");
  Profile later = ShopProfile();
  later.Add({.stack = StackOf(later.names, "upstart")}, Milliseconds(9000));
  Answer(std::move(later));
  EXPECT_EQ(view.rows()[0]->row.name, "upstart");
  EXPECT_EQ(CursorRow(), "render");
}

TEST_F(TopKeys, EnterNeverOpensARowOfAnEarlierListing) {
  Answer();
  Press('g');
  Press(cli::tui::kKeyEnter);
  EXPECT_EQ(view.levels().size(), 1);
}

TEST_F(TopKeys, SortingProcessesDecidesWhatEnterLeadsTo) {
  const auto answer = [&] {
    Profile profile = ShopProfile();
    const TaskId backup = TaskOf(profile.names, 200, 200, "backup", "backup");
    profile.Add({backup, StackOf(profile.names, "start load"), SampleType::kMemory}, {.value = 3 << 20});
    profile.Add({.task = backup,
                 .stack = StackOf(profile.names, "start nap"),
                 .type = SampleType::kBlocked,
                 .reason = WaitReason::kSleep,
                 .idle = Idle::kYes},
                Milliseconds(9000));
    Answer(std::move(profile));
  };
  OpenOnProcesses();
  Press('s');
  answer();
  EXPECT_THAT(Screen(), HasSubstr("WAIT% v MEMORY COMMAND \n100 80.0 31.0 - shop \n200 10.0 0.0 3.0 MiB backup"));
  Press('s');
  answer();
  Press(cli::tui::kKeyEnter);
  Press('f');
  answer();
  EXPECT_EQ(CursorRow(), "load");
  EXPECT_EQ(view.listing().total, 3 << 20);
}

TEST_F(TopKeys, EachCpuHasABarOrElseADigit) {
  const auto answer = [&](int cpus) {
    Profile profile;
    profile.info = ShopProfile().info;
    profile.info.cpus = cpus;
    const SampleKey key{TaskOf(profile.names, 1, 1, "app", "app"), StackOf(profile.names, "main")};
    for (const auto& [cpu, time] : {std::pair(0, 10'000), {2, 2500}, {kNoCpu, 500}}) {
      SampleKey on_cpu = key;
      on_cpu.cpu = cpu;
      profile.Add(on_cpu, Milliseconds(time));
    }
    Answer(std::move(profile));
  };
  OpenOnProcesses();
  answer(3);
  EXPECT_THAT(Screen({60, 24}), HasSubstr("0 [||||||||||||||||||||]100% 1 [ ] 0% \n2 [||||| ] 25% ? [| ] 5% \n"));
  answer(128);
  EXPECT_THAT(Screen(), HasSubstr("\n0+ 902" + std::string(70, '0') + "\n73+ " + std::string(55, '0') + "\n"));
}

TEST_F(TopKeys, StallsAreOfWhatWasOpenedAndReachFurtherBack) {
  OpenOnProcesses();
  Answer();
  Press(cli::tui::kKeyDown);
  Press(cli::tui::kKeyEnter);
  Press('S');
  EXPECT_EQ(view.wanted().length, minutes(15));
  Answer(StalledShop());
  EXPECT_THAT(Screen(), HasSubstr("There are no stalls")) << "backup had none";
  for (const char32_t key : {cli::tui::kKeyEscape, cli::tui::kKeyEscape}) Press(key);
  EXPECT_EQ(view.wanted().length, seconds(10));
  Answer();
  Press(cli::tui::kKeyUp);
  Press(cli::tui::kKeyEnter);
  Answer();
  Press(cli::tui::kKeyEnter);
  Press('S');
  Answer(StalledShop());
  EXPECT_THAT(Screen(), HasSubstr("pid 100 shop > thread web > stalls"));
  EXPECT_THAT(Screen(), HasSubstr("1.25 s lock shop/web backup"));
}

TEST_F(TopKeys, AWakersRowHasNoStallsOfItsOwn) {
  Press('w');
  Answer();
  Press(cli::tui::kKeyEnter);
  Press('S');
  EXPECT_THAT(view.refusal(), HasSubstr("press Esc"));
  Press(cli::tui::kKeyEscape);
  Press('S');
  EXPECT_EQ(view.question().sheet, cli::tui::Sheet::kStalls);
}

TEST_F(TopKeys, HintsNameKeysThatDoWhatTheySay) {
  const auto answer = [&] {
    Profile profile = ShopProfile();
    const SampleKey idle{.task = TaskOf(profile.names, 7, 7, "kworker", "kworker/0:1", TaskKind::kKernelThread),
                         .stack = StackOf(profile.names, "k:rest"),
                         .type = SampleType::kBlocked,
                         .reason = WaitReason::kIdleKernelThread};
    profile.Add(idle, Milliseconds(9000));
    for (const char* quota : {"/a", "/b"}) {
      profile.Add({.task = idle.task,
                   .type = SampleType::kRunnable,
                   .reason = WaitReason::kThrottled,
                   .quota = profile.names.Intern(quota)},
                  Milliseconds(10));
    }
    Answer(std::move(profile));
  };
  for (const char key : std::string_view("ttt")) Press(key);
  answer();
  EXPECT_THAT(Screen({200, 24}), HasSubstr("press i to show it"));
  EXPECT_THAT(Screen({200, 24}), HasSubstr("press g until the table is by quota"));
  EXPECT_THAT(Screen({200, 24}), testing::Not(HasSubstr("--")));
  Press('i');
  answer();
  EXPECT_EQ(CursorRow(), "rest");
  while (view.question().key != By("quota")) Press('g');
  answer();
  EXPECT_THAT(Screen(), HasSubstr(" /b "));
}

TEST(TopHints, MuchUnnamedTimeComesWithTheDaemonsFixForItsFile) {
  Profile profile = ShopProfile();
  const FrameId frame = profile.names.Intern(
      Frame{.function = profile.names.Intern("codec+0x10"), .module = profile.names.Intern("codec"), .unnamed = true});
  const SampleKey key{.stack = profile.names.InternStack({&frame, 1})};
  const cli::tui::Capture capture{
      .status = Status{.health = {.binary_gaps = {{"/bin/other", 0, 9, "", "no"},
                                                  {"/bin/codec", 0, 5, "it is stripped", "do not strip it"}}}}};
  profile.Add(key, Milliseconds(500));
  EXPECT_EQ(cli::tui::UnnamedHint(profile, capture), "");
  profile.Add(key, Milliseconds(2000));
  EXPECT_EQ(cli::tui::UnnamedHint(profile, capture),
            "20.0% of the CPU time has no function names. For the 20.0% in codec: do not strip it.");
}

TEST(TopOwners, APidThatIsNowAnothersHasNoUser) {
  const auto owners = [](std::string_view name, WallTime end) {
    Profile profile;
    profile.info.range.end = end;
    profile.AddThread(TaskOf(profile.names, getpid(), getpid(), name, name), {});
    return cli::tui::OwnersOf(profile);
  };
  const std::string name = std::string(program_invocation_short_name).substr(0, 15);
  const passwd* user = getpwuid(geteuid());
  EXPECT_EQ(owners(name, WallNow())[getpid()], user != nullptr ? user->pw_name : std::to_string(geteuid()));
  EXPECT_THAT(owners("another", WallNow()), testing::IsEmpty());
  EXPECT_THAT(owners(name, WallNow() - std::chrono::hours(1)), testing::IsEmpty());
}

TEST_F(TopKeys, AnyKeysAtAnySizeKeepTheCursorOnTheScreen) {
  const std::u32string keys = U"gGtTsucKiPfwSy/e\n\n\n\x1b\x7fjjjk" +
                              std::u32string{cli::tui::kKeyEnd, cli::tui::kKeyPageDown, cli::tui::kKeyPageUp};
  cli::tui::TopLayout layout;
  Answer();
  uint32_t random = 1;
  const auto below = [&](size_t limit) {
    return static_cast<int>(((random = random * 1664525 + 1013904223) >> 8U) % limit);
  };
  for (int step = 0; step < 2000; ++step) {
    Press(keys[below(keys.size())]);
    if (below(4) != 0) Answer(StalledShop());
    const std::vector<cli::tui::ScreenLine> lines = layout.Lines(view, {}, {below(130), below(30)});
    if (!view.answered() || view.rows().empty()) continue;
    const auto marked = std::ranges::count(lines, cli::tui::Paper::kCursor, &cli::tui::ScreenLine::paper);
    ASSERT_TRUE(marked == 1 || (marked > 1 && view.question().sheet >= cli::tui::Sheet::kWhy)) << "step " << step;
  }
}

}  // namespace
}  // namespace profd::test
