#include <gmock/gmock.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>

#include "tests/support/recording.h"
#include "tests/system/stacks/chains.h"

namespace profd::test {
namespace {

using LifeCycle = Profiled;

const Chain kPlainChain = {"main", "outer", "inner", "spin"};
const Chain kTwinChain = {"main", "outer", "twin_inner", "spin"};

// The two programs have different names at the same addresses.
void ExpectTwinsApart(const Folded& profile) {
  EXPECT_TRUE(AlwaysThrough(profile.OfProcess("shapes_fixed"), kPlainChain));
  EXPECT_TRUE(AlwaysThrough(profile.OfProcess("shapes_twin"), kTwinChain));
}

TEST_F(LifeCycle, EachProgramOfAnExecChainHasItsOwnNames) {
  ExpectTwinsApart(Profile(
      {Workload("shapes_fixed"), "plain", Workload("shapes_twin"), "plain", Workload("shapes_fixed"), "plain"}));
}

TEST_F(LifeCycle, SoHasEachUserOfAPid) {
  ExpectTwinsApart(Profile({"unshare", "--pid", "--fork", Workload("launcher"), "same-pid", Workload("shapes_fixed"),
                            Workload("shapes_twin"), "plain"}));
}

TEST_F(LifeCycle, AForkedChildHasItsParentsMappings) {
  EXPECT_TRUE(AlwaysThrough(Shape("fork"), {"main", "forker", "outer", "inner", "spin"}));
}

TEST_F(LifeCycle, AProcessOutlivesItsMainThread) {
  EXPECT_TRUE(
      AlwaysThrough(Shape("no-main").OfProcess("shapes"), {"start_thread", "survivor", "outer", "inner", "spin"}));
}

TEST_F(LifeCycle, AThreadThatNobodyNamedIsListedWithItsStartFunction) {
  EXPECT_TRUE(AlwaysThrough(Shape("thread"), {"start_thread", "unnamed_worker", "outer", "inner", "spin"}));
  EXPECT_THAT(daemon->Profctl({"threads", "--cgroup", cgroup->path(), "--json"}).out,
              testing::HasSubstr("unnamed_worker"));
}

TEST_F(LifeCycle, ARenamedThreadsTimeGoesToTheNameThatItHad) {
  const Folded spinning = Profile({Workload("shapes"), "renamed"}, {"--threads"}).Where([](const FoldedStack& stack) {
    return stack.Has("spin");
  });
  const auto rightly_named = [](const FoldedStack& stack) {
    return stack.process() == "shapes" && stack.frames[1] == (stack.Has("recurse") ? "after" : "before");
  };
  EXPECT_EQ(spinning.Share(rightly_named), 1) << spinning;
}

TEST_F(LifeCycle, AProgramThatOnlyEverWasInMemoryIsNamed) {
  EXPECT_TRUE(AlwaysThrough(Profile({Workload("launcher"), "memfd", Workload("shapes"), "plain"}), kPlainChain));
}

TEST_F(LifeCycle, SoIsOneThatIsDeletedAsItStarts) {
  const TempDir dir;
  std::filesystem::copy(Workload("shapes"), dir.Path("doomed"));
  const std::string script = R"(exec 3< "$0" && rm "$0" && exec /proc/self/fd/3 plain)";
  EXPECT_TRUE(AlwaysThrough(Profile({"sh", "-c", script, dir.Path("doomed")}), kPlainChain));
}

// The kernel reports a thread's exit in the middle of such an exec.
TEST_F(LifeCycle, AProgramThatChangesUserAsItStartsIsNamed) {
  const TempDir dir;
  std::filesystem::copy(Workload("shapes"), dir.Path("setuid"));
  ASSERT_EQ(chown(dir.Path("setuid").c_str(), kNobody, kNobody), 0);
  ASSERT_EQ(chmod(dir.Path("setuid").c_str(), S_ISUID | S_IRWXU), 0);
  EXPECT_TRUE(AlwaysThrough(Profile({dir.Path("setuid"), "plain"}), kPlainChain));
}

TEST_F(LifeCycle, AContainersProgramIsNotMistakenForTheHostsAtThatPath) {
  const TempDir dir;
  for (const char* folder : {"lower", "upper", "app"}) std::filesystem::create_directory(dir.Path(folder));
  std::filesystem::copy(Workload("shapes_fixed"), dir.Path("app/program"));
  std::filesystem::copy(Workload("shapes_twin"), dir.Path("lower/program"));
  const std::string script = R"(cd "$0" && mount -t tmpfs none upper && mkdir upper/files upper/work &&
      mount -t overlay none -o lowerdir=lower,upperdir=upper/files,workdir=upper/work app && exec app/program plain)";
  EXPECT_TRUE(
      AlwaysThrough(Profile({"unshare", "--mount", "--pid", "--fork", "sh", "-c", script, dir.path()}), kTwinChain));
}

TEST_F(LifeCycle, AContainerThatLivesAFifthOfASecondHasItsName) {
  // As the first process of a pid namespace, the daemon takes its own files for the machine's.
  const TempDir files;
  Daemon own({.wrapper = {"unshare", "--pid", "--kill-child", "--mount-proc", "sh", "-c",
                          R"(mount --bind "$0" /var/lib && exec "$@")", files.path()}});
  const std::string beside_it = "--pid=/proc/" + std::to_string(own.process().pid()) + "/ns/pid_for_children";
  const std::vector<std::string> names = {"a-job", "b-job", "c-job", "d-job"};
  for (const std::string& name : names) {
    const std::string id(64, name[0]);
    const std::string file =
        files.Write("docker/containers/" + id + "/config.v2.json", R"({"Name": "/)" + name + "\"}");
    ASSERT_TRUE(Cgroup(own.cgroup(), "docker-" + id + ".scope").Run({"nsenter", beside_it, "sleep", "0.2"}).ok());
    ASSERT_EQ(unlink(file.c_str()), 0);
  }
  const Outcome top = own.Profctl({"top", "--by", "container", "--type", "wall", "--idle", "--since", "1m"});
  for (const std::string& name : names) EXPECT_NE(top.out.find(name), std::string::npos) << top;
}

TEST_F(LifeCycle, AContainersTimeIsFoundByItsUnitAndItsIdAndCarriesItsPod) {
  const std::string id(64, 'c');
  const Cgroup pod(*cgroup, "kubepods-pod1f2e3d4c_5b6a_4798_8a7b_6c5d4e3f2a1b.slice");
  const Cgroup container(pod, "docker-" + id + ".scope");
  ASSERT_TRUE(container.Run({Workload("shapes"), "plain"}).ok());
  EXPECT_TRUE(AlwaysThrough(daemon->Dump({"--container", id}), kPlainChain));
  EXPECT_TRUE(AlwaysThrough(daemon->Dump({"--unit", "docker-" + id + ".scope"}), kPlainChain));
  const std::string pprof = daemon->Profctl({"dump", "--container", id, "--format", "pprof"}).out;
  EXPECT_THAT(OutputOf({"gunzip"}, {.input = pprof}), testing::HasSubstr("1f2e3d4c-5b6a-4798-8a7b-6c5d4e3f2a1b"));
}

TEST_F(LifeCycle, LostMappingEventsGiveNoWrongNameAndAreRecoveredFrom) {
  const Child flood =
      cgroup->Start({Workload("launcher"), "flood", Workload("plugin_first.so"), Workload("plugin_second.so")},
                    {.interactive = true});
  ASSERT_TRUE(flood.WaitForOutput("loaded"));
  Dump();
  daemon->process().Signal(SIGSTOP);
  flood.Send("\n");
  const bool swapped = flood.WaitForOutput("swapped");
  daemon->process().Signal(SIGCONT);
  ASSERT_TRUE(swapped);
  const Truth truth = ParseTruth(flood.Out());
  ASSERT_EQ(truth.at("first_address"), truth.at("second_address"));
  EXPECT_GT(Dump().Under("[truncated: mapping events lost]"), 0);
  flood.Send("\n");
  ASSERT_TRUE(flood.WaitForOutput("done"));
  const Folded profile = Dump();
  EXPECT_TRUE(AlwaysThrough(profile, {"use_first", "run_plugin", "plugin_entry", "first_work"}));
  EXPECT_TRUE(AlwaysThrough(profile, {"use_second", "run_plugin", "plugin_entry", "second_work"}));
}

// Both get the kernel's news of BPF programs.
TEST_F(LifeCycle, AnotherProfilerCostsTheDaemonNoMappings) {
  const Command go_round_the_buffers = {"sh", "-c", "for n in $(seq 800); do /bin/true; done"};
  OutputOf(go_round_the_buffers);
  const Daemon other;
  const Recording loads_programs({"true"});
  OutputOf(go_round_the_buffers);
  EXPECT_TRUE(AlwaysThrough(Profile({Workload("shapes"), "plain"}), kPlainChain));
}

TEST(ShortLives, TenMillisecondProcessesAreCompleteNamedAndFullyCounted) {
  PROFD_REQUIRE_BPF();
  const Recording recording({Workload("brief"), "200"});
  const Folded profile = recording.Dump();
  const Folded flawed =
      profile.Where([](const FoldedStack& stack) { return stack.Truncated() || stack.Mentions("+0x"); });
  EXPECT_LE(flawed.Total(), 0.02 * profile.Total()) << flawed;
  EXPECT_TRUE(AlwaysThrough(profile, {"main", "brief_caller", "brief_leaf"}));
  const auto truth = static_cast<double>(recording.truth().at("brief_leaf"));
  EXPECT_NEAR(profile.Under("brief_leaf"), truth, 0.05 * truth);
}

// The process is older than the daemon, so its mappings come from /proc, which may be the outer namespace's.
TEST(PidNamespace, TheDaemonWorksInsideOneWithEitherProc) {
  PROFD_REQUIRE_BPF();
  const TempDir dir;
  const std::string script = R"("$1" endless & exec "$0" record -o "$2" -p $! -d 500ms)";
  for (const char* proc : {"--mount-proc", "--mount"}) {
    OutputOf(
        {"unshare", "--pid", "--fork", proc, "sh", "-c", script, ProfctlPath(), Workload("shapes"), dir.Path("out")});
    const Folded profile = ParseFolded(OutputOf({ProfctlPath(), "dump", "--input", dir.Path("out")}));
    EXPECT_TRUE(AlwaysThrough(profile, {"main", "endless", "outer", "inner", "spin"})) << proc;
  }
}

}  // namespace
}  // namespace profd::test
