#include <nlohmann/json.hpp>

#include "daemon/export/push/pusher.h"
#include "daemon/export/push/series.h"
#include "tests/support/conda.h"
#include "tests/system/service/service.h"

namespace profd::test {
namespace {

using namespace std::chrono_literals;

// The OpenTelemetry Collector's OTLP receiver, at the version in receiver/go.mod.
class OpenTelemetryCollector : public testing::Test {
 protected:
  void SetUp() override {
    PROFD_REQUIRE_CONDA();
    // The modules and the compiled packages are kept with the compiler.
    const std::string go = CondaEnvironment({"go-nocgo>=1.26"});
    const Outcome built =
        Child({go + "/bin/go", "build", "-buildvcs=false", "-gcflags=all=-N -l -dwarf=false", "-o", program_},
              {.env = {"HOME=" + go + "/home", "CGO_ENABLED=0", "GOTOOLCHAIN=local"},
               .directory = SourcePath("tests/slow/otlp/receiver")})
            .Wait(30min);
    ASSERT_TRUE(built.ok()) << built;
    setenv("no_proxy", "127.0.0.1", 1);
    receiver_.emplace(Command{program_, address_});
    ASSERT_TRUE(receiver_->WaitForOutput("listening")) << receiver_->Err();
  }

  std::string Url() const { return "http://" + address_; }
  Folded Decoded(std::string_view attribute) const {
    return ParseFolded(receiver_->Out()).Where([&](const FoldedStack& stack) { return stack.Has(attribute); });
  }

  TempDir dir_;
  std::string program_ = dir_.Path("receiver");
  std::string address_ = fmt::format("127.0.0.1:{}", FreePort());
  std::optional<Child> receiver_;
};

TEST_F(OpenTelemetryCollector, DecodesTheTotalsThatTopShows) {
  PROFD_REQUIRE_BPF();
  Daemon daemon({.yaml = kFastSampling + fmt::format("push: {{url: '{}', protocol: otlp}}", Url())});
  const Cgroup unit(daemon.cgroup(), "shop.service");
  const Truth split = ParseTruth(unit.Run({Workload("split"), "1"}).out);
  const auto top = [&](const char* type) {
    return nlohmann::json::parse(OutputOf(daemon.ProfctlCommand({"top", "--json", "--unit", "shop", "--type", type})));
  };
  const nlohmann::json running = top("cpu");
  const nlohmann::json runnable = top("runnable");
  const nlohmann::json blocked = top("blocked");
  ASSERT_EQ(daemon.Stop().status, 0);
  EXPECT_THAT(daemon.Log(), Not(HasSubstr("cannot push")));

  const Folded shop = Decoded("service.name=shop.service");
  EXPECT_NEAR(shop.Under("type=cpu/nanoseconds") / 1e3, running.at("selected_us"), 1);
  EXPECT_NEAR(shop.UnderPath({"type=off_cpu/nanoseconds", "type=runnable"}) / 1e3, runnable.at("selected_us"), 1);
  EXPECT_NEAR(shop.UnderPath({"type=off_cpu/nanoseconds", "type=blocked"}) / 1e3, blocked.at("selected_us"), 1);

  Folded cpu = shop.Where([](const FoldedStack& stack) { return stack.Has("type=cpu/nanoseconds"); });
  for (FoldedStack& stack : cpu.stacks) stack.value /= 1000;
  ExpectSplit(cpu, split);
  const std::string notes = OutputOf({"readelf", "--notes", Workload("split")});
  const std::string build_id = notes.substr(notes.find("Build ID: ") + 10, 40);
  EXPECT_EQ(cpu.UnderPath({"split:process.executable.build_id.gnu=" + build_id, "worker"}), cpu.Under("worker"));
}

TEST_F(OpenTelemetryCollector, DecodesAPodsAttributesItsMemoryAndASplitProfile) {
  Profile slice;
  slice.info = {.period = 1, .range = {WallNow() - 10s, WallNow()}, .observed = 10s};
  Dictionary& names = slice.names;
  const TaskId task = names.Intern(Task{.process = names.Intern("app\xff"),
                                        .container = names.Intern("0123"),
                                        .container_name = names.Intern("server"),
                                        .image = names.Intern("registry:5000/shop:1.2@sha256:ab"),
                                        .pod = names.Intern("p1"),
                                        .pod_name = names.Intern("web-1"),
                                        .pod_namespace = names.Intern("prod"),
                                        .workload = names.Intern("web")});
  constexpr size_t kStacks = push::kPyroscopeMaxSamples + 1;
  for (size_t i = 0; i < kStacks; ++i) {
    const std::array frames = {names.Intern(Frame{.function = names.Intern("inner"), .inlined = true}),
                               names.Intern(Frame{.function = names.Intern(std::to_string(i))})};
    slice.Add({.task = task, .stack = names.InternStack(frames)}, {1, 3});
    if (i == 7) slice.Add({.task = task, .stack = names.InternStack(frames), .type = SampleType::kMemory}, {1, 4096});
  }
  ASSERT_TRUE(push::LoadCurl());
  push::Pusher pusher;
  pusher.Configure(
      {.url = Url(), .protocol = push::Protocol::kOtlp, .labels = {{"instance", "n1"}, {"cloud.region", "eu"}}},
      64 * kMiB);
  pusher.Add(slice);
  ASSERT_TRUE(WaitUntil([&] { return pusher.status().queued_bytes == 0; }));
  EXPECT_THAT(pusher.status(), testing::FieldsAre(Url(), "", 3, 0, 0, 0));

  const Folded pod = Decoded("service.name=prod/web");
  EXPECT_EQ(pod.UnderPath({"type=cpu/nanoseconds", "app\uFFFD", "inner"}), 3 * kStacks);
  EXPECT_EQ(pod.UnderPath({"type=inuse_space/bytes", "7", "inner"}), 4096);
  for (const char* attribute :
       {"host.name=n1", "cloud.region=eu", "container.id=0123", "k8s.container.name=server",
        "container.image.name=registry:5000/shop", R"(container.image.tags=["1.2"])", "k8s.pod.uid=p1",
        "k8s.pod.name=web-1", "k8s.namespace.name=prod", "profd.workload=web"}) {
    EXPECT_EQ(pod.Under(attribute), pod.Total()) << attribute;
  }
}

}  // namespace
}  // namespace profd::test
