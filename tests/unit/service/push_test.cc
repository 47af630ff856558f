#include <gmock/gmock.h>

#include "daemon/export/push/pusher.h"
#include "daemon/export/push/series.h"
#include "profd/format/input.h"
#include "profd/query/top.h"
#include "tests/support/pyroscope_receiver.h"

namespace profd::test {
namespace {

using namespace std::chrono_literals;

class PushTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_TRUE(push::LoadCurl()); }

  static push::PushOptions To(const PyroscopeReceiver& receiver) {
    return {.url = receiver.Url(), .token = "secret", .ca_file = receiver.CaFile()};
  }

  void AddSample(std::string_view unit, std::string_view function, int64_t value, SampleType type = SampleType::kCpu,
                 TaskKind kind = TaskKind::kUser) {
    Dictionary& names = slice_.names;
    const FrameId frame = names.Intern(Frame{.function = names.Intern(function)});
    const TaskId task =
        names.Intern(Task{.pid = 7, .process = names.Intern("app"), .unit = names.Intern(unit), .kind = kind});
    slice_.Add({.task = task, .stack = names.InternStack({&frame, 1}), .type = type}, {1, value});
  }

  void EndInterval() {
    slice_.info = {.period = 1, .range = {start_, start_ + 10s}, .observed = 10s};
    start_ += 10s;
    pusher_.Add(std::exchange(slice_, {}));
  }

  bool QueueEmpties() {
    return WaitUntil([&] { return pusher_.status().queued_bytes == 0; });
  }
  bool ProblemBecomes(std::string_view text) {
    return WaitUntil([&] { return pusher_.status().problem.find(text) != std::string::npos; });
  }

  WallTime start_ = WallNow();
  Profile slice_;
  push::Pusher pusher_{10ms};
};

TEST_F(PushTest, EachUnitGetsItsOwnSeriesSplitUnderTheServersLimits) {
  const PyroscopeReceiver receiver("Basic bWU6c2VjcmV0");
  push::PushOptions options = To(receiver);
  options.user = "me";
  options.tenant = "team";
  options.labels = {{"region", "eu"}};
  pusher_.Configure(options, 64 * kMiB);
  AddSample("db.service", "query\xff", 500);
  AddSample("db.service", "wait", 70, SampleType::kBlocked);
  for (size_t i = 0; i <= push::kPyroscopeMaxSamples; ++i) AddSample("big.service", std::to_string(i), 2);
  EndInterval();
  ASSERT_TRUE(QueueEmpties());
  EXPECT_EQ(pusher_.status().problem, "");

  const Folded accepted = receiver.Accepted();
  EXPECT_EQ(accepted.UnderPath({"tenant=team", "__name__=process_cpu", "region=eu", "service_name=db.service", "app"}),
            500);
  EXPECT_EQ(accepted.UnderPath({"__name__=block", "service_name=db.service", "type=blocked", "wait"}), 70);
  EXPECT_EQ(accepted.Under("service_name=big.service"), 2 * (push::kPyroscopeMaxSamples + 1));
}

TEST_F(PushTest, AScrapeIsResampledToTheServersLimitsAsFarAsItCanBe) {
  const auto scraped = [&] {
    slice_.info = {.period = 1, .range = {start_, start_ + 10s}, .observed = 10s};
    return ReadProfile(push::EncodeScrape(std::exchange(slice_, {}), {})).value();
  };
  for (size_t i = 0; i <= push::kPyroscopeMaxSamples; ++i) AddSample("big.service", std::to_string(i), 2);
  const Profile many = scraped();
  EXPECT_LE(many.samples().size(), push::kPyroscopeMaxSamples);
  EXPECT_EQ(TotalValue(many), 2 * (push::kPyroscopeMaxSamples + 1));

  AddSample("deep.service", std::string(push::kPyroscopeMaxBytes, 'f'), 500);
  EXPECT_EQ(TotalValue(scraped()), 500);
}

TEST_F(PushTest, AContainerIsAServiceAndHasOnlyTheLabelsThatLast) {
  const PyroscopeReceiver receiver("Bearer secret");
  pusher_.Configure(To(receiver), kMiB);
  Dictionary& names = slice_.names;
  const TaskId task = names.Intern(Task{.process = names.Intern("app"),
                                        .thread = names.Intern("worker"),
                                        .container = names.Intern("0123456789abcdef"),
                                        .pod = names.Intern("p1")});
  slice_.Add({.task = task}, {1, 5});
  EndInterval();
  ASSERT_TRUE(QueueEmpties());
  const Folded accepted = receiver.Accepted();
  EXPECT_EQ(accepted.UnderPath({"container=0123456789abcdef", "pod_uid=p1", "service_name=0123456789ab", "app"}), 5);
  EXPECT_EQ(accepted.Under("thread=worker") + accepted.Under("process=app"), 0);
}

TEST_F(PushTest, ReplicasAreOneServiceAndAConfiguredLabelKeepsItsValue) {
  const PyroscopeReceiver receiver("Bearer secret");
  push::PushOptions options = To(receiver);
  options.labels = {{"image", "golden"}};
  pusher_.Configure(options, kMiB);
  Dictionary& names = slice_.names;
  for (const std::string replica : {"a", "b"}) {
    slice_.Add({.task = names.Intern(Task{.container = names.Intern("c-" + replica),
                                          .image = names.Intern("shop:2"),
                                          .pod_name = names.Intern("web-" + replica),
                                          .pod_namespace = names.Intern("prod"),
                                          .workload = names.Intern("web")})},
               {1, 5});
  }
  EndInterval();
  ASSERT_TRUE(QueueEmpties());
  EXPECT_EQ(receiver.Accepted().UnderPath({"image=golden", "namespace=prod", "service_name=prod/web"}), 10);
  EXPECT_EQ(receiver.Accepted().Under("pod_name=web-a"), 5);
}

// The types are among those whose units Profiles Drilldown knows.
TEST_F(PushTest, TimeAddsUpOverAnIntervalAndMemoryIsItsLatestValueInOnePiece) {
  const PyroscopeReceiver receiver("Bearer secret");
  push::PushOptions options = To(receiver);
  options.interval = 20s;
  pusher_.Configure(options, 64 * kMiB);
  constexpr size_t kStacks = push::kPyroscopeMaxSamples + 1;
  for (const int64_t bytes : {8192, 4096}) {
    AddSample("db.service", "query", 500);
    AddSample("db.service", "wait", 70, SampleType::kBlocked);
    slice_.events.Add({.start = start_, .length = 1s, .kind = EventKind::kStall}, slice_.samples().back().key);
    for (size_t i = 0; i < kStacks; ++i) AddSample("db.service", std::to_string(i), bytes, SampleType::kMemory);
    EndInterval();
  }
  ASSERT_TRUE(QueueEmpties());
  const Folded accepted = receiver.Accepted();
  EXPECT_EQ(accepted.Under("process_cpu:cpu:nanoseconds:cpu:nanoseconds"), 1000);
  EXPECT_EQ(accepted.Under("block:delay:nanoseconds:contentions:count"), 140);
  EXPECT_EQ(accepted.Under("memory:inuse_space:bytes:space:bytes"), 4096 * kStacks);
  EXPECT_THAT(pusher_.status(), testing::FieldsAre(receiver.Url(), "", 3, 0, 0, 0));
}

TEST_F(PushTest, AUnitWithKernelAndUserThreadsIsOneSeries) {
  const PyroscopeReceiver receiver("Bearer secret");
  pusher_.Configure(To(receiver), kMiB);
  AddSample("vm.service", "emulate", 500);
  AddSample("vm.service", "vhost_worker", 70, SampleType::kCpu, TaskKind::kKernelThread);
  EndInterval();
  ASSERT_TRUE(QueueEmpties());
  EXPECT_EQ(receiver.Accepted().Under("service_name=vm.service"), 570);
}

TEST_F(PushTest, APushOfTwiceTheServersBurstArrivesWholeAndOnce) {
  const PyroscopeReceiver receiver("Bearer secret");
  pusher_.Configure(To(receiver), 64 * kMiB);
  for (int i = 0; i < 3900; ++i) AddSample("big.service", fmt::format("{:01000}", i), 1);
  for (int i = 0; i < 50; ++i) AddSample(fmt::format("small{}.service", i), "work", 1);
  EndInterval();
  ASSERT_TRUE(QueueEmpties());
  EXPECT_EQ(receiver.Accepted().Under("service_name=big.service"), 3900);
  EXPECT_EQ(receiver.Accepted().Under("work"), 50);
}

TEST_F(PushTest, ASeriesPastTheServersLimitHoldsUpNoOther) {
  const PyroscopeReceiver receiver("Bearer secret", {}, 1);
  pusher_.Configure(To(receiver), kMiB);
  for (int interval = 1; interval <= 4; ++interval) {
    AddSample("known.service", "work", 1);
    if (interval > 1) AddSample("a-new.service", "work", 100);
    EndInterval();
    ASSERT_TRUE(WaitUntil([&] { return pusher_.status().sent == interval; }));
  }
  EXPECT_EQ(receiver.Accepted().Total(), 4);
  EXPECT_THAT(pusher_.status().problem, testing::HasSubstr("series limit"));
}

TEST_F(PushTest, ABusyServerGetsEverythingOnceAndARefusedRequestIsNotRepeated) {
  const PyroscopeReceiver receiver("Bearer secret", {"400", "503", "429", "starting"});
  pusher_.Configure(To(receiver), kMiB);
  for (const int64_t value : {1, 20, 300}) {
    AddSample("db.service", "query", value);
    EndInterval();
    ASSERT_TRUE(QueueEmpties());
  }
  EXPECT_EQ(receiver.Accepted().Total(), 320);
  EXPECT_THAT(pusher_.status(), testing::FieldsAre(receiver.Url(), "", 2, 4, 1, 0));
}

TEST_F(PushTest, ARequestThatTheServerMayHaveKeptIsNotSentAgain) {
  // The first answer leaves a connection open, which is when libcurl would try again by itself.
  const PyroscopeReceiver receiver("Bearer secret", {"200", "close", "close", "500", "504"});
  pusher_.Configure(To(receiver), kMiB);
  for (const char* problem : {"", "may have kept", "may have kept", "500", "504"}) {
    AddSample("db.service", "query", 1);
    EndInterval();
    ASSERT_TRUE(QueueEmpties());
    EXPECT_THAT(pusher_.status().problem, testing::HasSubstr(problem));
  }
  EXPECT_EQ(receiver.Accepted().Total(), 5);
  EXPECT_EQ(pusher_.status().dropped, 4);
}

TEST_F(PushTest, ARequestThatHangsHoldsUpNoOther) {
  const PyroscopeReceiver receiver("Bearer secret", {"hang"});
  pusher_.Configure(To(receiver), kMiB);
  AddSample("db.service", "query", 1);
  EndInterval();
  ASSERT_TRUE(WaitUntil([&] { return receiver.Accepted().Total() == 1; }));
  for (int i = 0; i < 100; ++i) AddSample(fmt::format("small{}.service", i), "work", 1);
  EndInterval();
  ASSERT_TRUE(WaitUntil([&] { return pusher_.status().sent == 100; }));
  EXPECT_EQ(pusher_.status().failed, 0) << "they waited for it to time out";
}

TEST_F(PushTest, AServerThatNeverAnswersCostsABoundedQueue) {
  const PyroscopeReceiver receiver("Bearer secret", Command(100, "hang"));
  push::PushOptions options = To(receiver);
  options.queue_size = 4 * kKiB;
  pusher_.Configure(options, kMiB);
  for (int interval = 0; interval < 360; ++interval) {
    AddSample("db.service", "query", 1);
    EndInterval();
    ASSERT_LE(pusher_.status().queued_bytes, options.queue_size);
  }
  EXPECT_THAT(pusher_.status().problem, testing::HasSubstr("too slow"));
}

TEST_F(PushTest, AnOtlpServerCanRejectAProfileInASuccessfulAnswer) {
  const PyroscopeReceiver receiver("Bearer secret", {"rejected", "404"});
  push::PushOptions options = To(receiver);
  options.protocol = push::Protocol::kOtlp;
  pusher_.Configure(options, kMiB);
  for (const char* problem : {"rejected a profile: too old", "check push.url and push.protocol"}) {
    AddSample("db.service", "query", 1);
    EndInterval();
    ASSERT_TRUE(QueueEmpties());
    EXPECT_THAT(pusher_.status().problem, testing::HasSubstr(problem));
  }
  EXPECT_EQ(pusher_.status().dropped, 2);

  options.protocol = push::Protocol::kPyroscope;
  pusher_.Configure(options, kMiB);
  AddSample("db.service", "query", 1);
  EndInterval();
  ASSERT_TRUE(QueueEmpties());
  EXPECT_THAT(pusher_.status(), testing::FieldsAre(receiver.Url(), "", 1, 2, 2, 0));
}

TEST_F(PushTest, NothingGoesToAnUnknownCertificateAndTheQueueStaysBounded) {
  const PyroscopeReceiver receiver("Bearer another");
  push::PushOptions options = To(receiver);
  options.ca_file.clear();
  options.queue_size = 4 * kKiB;
  pusher_.Configure(options, kMiB);
  for (int64_t value = 1; value <= 100; ++value) {
    AddSample("db.service", std::to_string(value), value);
    EndInterval();
  }
  ASSERT_TRUE(ProblemBecomes("certificate"));
  EXPECT_LE(pusher_.status().queued_bytes, options.queue_size);
  EXPECT_GT(pusher_.status().dropped, 50);

  options.ca_file = receiver.CaFile();
  pusher_.Configure(options, kMiB);
  ASSERT_TRUE(ProblemBecomes("401"));
  EXPECT_THAT(pusher_.status().problem, testing::Not(testing::HasSubstr("secret")));

  options.token = "another";
  pusher_.Configure(options, kMiB);
  ASSERT_TRUE(QueueEmpties());
  EXPECT_EQ(receiver.Accepted().Under("100"), 100);
  EXPECT_EQ(pusher_.status().sent + pusher_.status().dropped, 100);
}

class PushQueueTest : public testing::Test {
 protected:
  // Ten seconds, in which the server takes only the body `accepted`. Returns how many requests it saw.
  int Interval(std::vector<std::string> bodies, std::string_view accepted) {
    queue_.Add(std::move(bodies), kMiB);
    int seen = 0;
    for (const MonoTime end = now_ + 10s; now_ < end; now_ += 1s) {
      while (queue_.NextDue() <= now_) {
        for (const auto* request : queue_.Take(2, now_)) {
          queue_.Settle(request->number, request->body == accepted ? Result<>() : FailWith(EAGAIN, "429"), now_);
          ++seen;
        }
      }
    }
    return seen;
  }

  push::PushQueue queue_{1s};
  MonoTime now_ = MonoNow();
};

TEST_F(PushQueueTest, ARequestThatFailsWhileOthersPassIsDroppedInTheEnd) {
  Interval({"bad", "bad", "bad", "good"}, "good");
  for (int interval = 1; interval < 100; ++interval) {
    ASSERT_EQ(queue_.status().sent, interval);
    Interval({"good"}, "good");
  }
  EXPECT_EQ(queue_.status().dropped, 3);
  EXPECT_EQ(queue_.status().queued_bytes, 0);
  EXPECT_EQ(queue_.status().problem, "");
}

TEST_F(PushQueueTest, NothingEncodedForAFormerProtocolIsRetried) {
  queue_.Add({"under way", "waiting", "waiting"}, kMiB);
  const int64_t number = queue_.Take(1, now_).at(0)->number;
  queue_.Abandon();
  queue_.Settle(number, FailWith(EAGAIN, "503"), now_);
  EXPECT_EQ(queue_.status().dropped, 3);
  EXPECT_EQ(Interval({}, "none"), 0);
}

TEST_F(PushQueueTest, AnHoursOutageLosesNothingAndAddsLittleTraffic) {
  int seen = 0;
  for (int interval = 0; interval < 360; ++interval) seen += Interval({"good"}, "none");
  EXPECT_LT(seen, 2 * 360);
  for (int interval = 0; interval < 7; ++interval) Interval({}, "good");
  EXPECT_EQ(queue_.status().sent, 360);
}

}  // namespace
}  // namespace profd::test
