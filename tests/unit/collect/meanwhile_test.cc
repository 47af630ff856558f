#include "daemon/account/meanwhile.h"

#include <gmock/gmock.h>

namespace profd {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

// Thread 1 stalls. A stack is one function.
class Meanwhile : public testing::Test {
 protected:
  static constexpr WallTime kZero{100h};

  Meanwhile() {
    earlier_.info.range = {kZero - 10s, kZero};
    window_.info.range = {kZero, kZero + 10s};
  }

  static SampleKey Key(Profile& window, int32_t tid, std::string_view function, int32_t waker = 0) {
    Dictionary& names = window.names;
    const FrameId frame = names.Intern(Frame{.function = names.Intern(function)});
    return {.task = names.Intern(Task{.pid = tid, .tid = tid}),
            .stack = names.InternStack({&frame, 1}),
            .cpu = tid % 2,
            .waker = names.Intern(Task{.pid = waker, .tid = waker})};
  }

  void Wait(int32_t tid, std::string_view function, Duration from, Duration until, int32_t waker = 0) {
    Profile& window = from < 0s ? earlier_ : window_;
    SampleKey key = Key(window, tid, function, waker);
    key.type = SampleType::kBlocked;
    key.reason = WaitReason::kLock;
    key.basis = Basis::kExact;
    window.events.Add({kZero + from, until - from, (until - from).count(), 0, EventKind::kWait}, key);
  }

  void Run(int32_t tid, std::string_view function, Duration from, Duration until) {
    for (Duration at = from + 10ms; at < until; at += 20ms) {
      window_.events.Add({kZero + at, {}, Duration(20ms).count()}, Key(window_, tid, function));
    }
  }

  // "TID FUNCTION MILLISECONDS", and ">TID" for its waker.
  std::vector<std::string> Explain(Duration from, Duration until, int32_t waker,
                                   SampleType type = SampleType::kBlocked) {
    SampleKey stall = Key(window_, 1, "lock", waker);
    stall.type = type;
    window_.events.Add({kZero + from, until - from, 1, 0, EventKind::kStall}, stall);
    account::AddMeanwhile(window_, std::to_array<const Profile*>({&earlier_, &window_}));
    const Dictionary& names = window_.names;
    std::vector<std::string> lines;
    for (const Event& detail : window_.events.entries()) {
      if (detail.kind != EventKind::kDetail) continue;
      const SampleKey key = window_.events.KeyOf(detail);
      lines.push_back(fmt::format("{} {} {}", names[key.task].tid,
                                  key.stack == StackId::kEmpty ? "?" : names[names[names[key.stack][0]].function],
                                  detail.value / 1'000'000));
      if (key.waker != TaskId::kNone) lines.back() += fmt::format(" >{}", names[key.waker].tid);
    }
    return lines;
  }

  Profile earlier_;
  Profile window_;
};

TEST_F(Meanwhile, OnlyWhatLiesWithinTheStallCountsOnBothSidesOfAnEdge) {
  Wait(2, "flush", -5s, 0s);
  Wait(2, "flush", 0s, 100ms);
  Run(2, "rehash", 100ms, 200ms);
  Run(2, "later", 200ms, 900ms);
  Run(3, "bystander", 0ms, 200ms);
  EXPECT_THAT(Explain(-200ms, 200ms, 2), ElementsAre("2 flush 300", "2 rehash 100"));
}

TEST_F(Meanwhile, TheChainLeadsPastAQueueToWhoeverHeldItUp) {
  for (int32_t tid = 2; tid < 50; ++tid) Wait(tid, "lock", 0s, 1s - tid * 1ms, tid + 1);
  Wait(50, "query", 0s, 940ms, 51);
  Run(51, "scan", 0s, 940ms);
  Run(51, "later", 940ms, 2s);
  EXPECT_THAT(Explain(0s, 1s, 2), ElementsAre("2 lock 998 >50", "50 query 940 >51", "51 scan 940"));
}

TEST_F(Meanwhile, OneSampleIsNotStretchedOverALongStall) {
  Run(2, "unlock", 4980ms, 5s);
  EXPECT_THAT(Explain(0s, 5s, 2), ElementsAre("2 ? 4980", "2 unlock 20"));
}

TEST_F(Meanwhile, AWaitForACpuHasThoseWhoRanOnThatOne) {
  Run(3, "hog", 0s, 200ms);
  Run(4, "elsewhere", 0s, 200ms);
  EXPECT_THAT(Explain(100ms, 200ms, 0, SampleType::kRunnable), ElementsAre("3 hog 100"));
}

}  // namespace
}  // namespace profd
