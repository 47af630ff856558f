// Each test provokes a message, does what it says, and expects that to work.
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <re2/re2.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <future>
#include <thread>

#include "profd/format/input.h"
#include "profd/format/pprof.h"
#include "tests/support/check.h"
#include "tests/support/daemon.h"
#include "tests/support/requirements.h"
#include "tests/system/reports/profctl.h"

namespace profd::test {
namespace {

using testing::HasSubstr;
using testing::Not;

// The part of a message that the pattern's one group matches.
std::string Advised(const std::string& message, const std::string& pattern) {
  std::string part;
  if (!RE2::PartialMatch(message, pattern, &part)) throw std::runtime_error("no " + pattern + " in: " + message);
  return part;
}

class Advice : public testing::Test {
 protected:
  // With our programs in PATH, and `sudo` as what it is to root.
  Outcome Shell(const std::string& line) const {
    const std::string path = "PATH=" + BuildPath("bin") + ":/usr/sbin:/usr/bin";
    return RunCommand({"sh", "-c", "sudo() { \"$@\"; }; " + line},
                      {.env = {path, "HOME=" + dir.path()}, .directory = dir.path()});
  }
  // Runs the command between backquotes, with FILE and PROGRAM filled in.
  Outcome Follow(const std::string& message, const std::string& file = "") const {
    std::string command = QuotedCommand(message);
    RE2::Replace(&command, "FILE", file);
    RE2::Replace(&command, "PROGRAM", Workload("split"));
    Outcome outcome = Shell(command);
    EXPECT_TRUE(outcome.ok()) << command << outcome;
    return outcome;
  }
  // With mounts of its own.
  Outcome Unshared(const std::string& script) const {
    return Shell("unshare --mount sh -e " + dir.Write("script", "sudo() { env \"$@\"; }\n" + script));
  }
  std::string RefusalOf(const std::string& file) const { return Shell("profctl top --input " + file).err; }

  TempDir dir;
};

TEST_F(Advice, AChangeToTheCommandLineThatIsAdvisedWorks) {
  struct Case {
    std::string asked, advice, changed;
  };
  std::filesystem::copy(KeptRecording(), dir.Path("r"));
  dir.Write("diff.folded", "main 1 2\n");
  dir.Write("old.folded", "main 1\n");
  dir.Write("new.folded", "main 2\n");
  for (const auto& [asked, advice, changed] : std::vector<Case>{
           {"top --input r --pid waits", "--comm selects by name", "top --input r --comm waits"},
           {"top --input r --since 1s --until 0s", "leave out --since and --until", "top --input r"},
           {"top --input r --focus wait_forever", "--type wall", "top --input r --focus wait_forever --type wall"},
           {"top --input r --callers qqqqqq", "-n 0 in place of --callers", "top --input r -n 0"},
           {"top --input r --kthreads --no-kthreads", "give one", "top --input r --no-kthreads"},
           {"dump --input r --wakers", "add --type blocked", "dump --input r --wakers --type blocked"},
           {"dump --input r -o absent/out", "another place with -o", "dump --input r -o out && cat out"},
           {"threads --input r --charge cause", "top --by thread --charge cause",
            "top --input r --by thread --charge cause"},
           {"threads --input old.folded", "`profctl record` writes them", "threads --input r"},
           {"top --input r --type wall --focus '[k'", "put \\ before", "top --input r --type wall --focus '\\[k|main'"},
           {"top --input diff.folded", "to profctl diff", "diff --baseline old.folded --input new.folded"},
       }) {
    EXPECT_THAT(Shell("profctl " + asked).err, HasSubstr(advice)) << asked;
    const Outcome outcome = Shell("profctl " + changed);
    EXPECT_TRUE(outcome.ok() && !outcome.out.empty()) << changed << outcome;
    EXPECT_THAT(outcome.err, Not(HasSubstr("warning"))) << changed;
  }
}

TEST_F(Advice, AFileIsNotAskedForWhatItLacks) {
  Profile profile = ReadProfile(ReadText(KeptRecording())).value();
  profile.info.grain.fill(1000);
  dir.Write("r", WritePprof(profile));
  for (const std::string command : {"top", "dump"}) {
    const Outcome outcome = Shell("profctl " + command + " --input r");
    EXPECT_THAT(outcome.err, testing::AllOf(HasSubstr("were resampled"), Not(HasSubstr("shorter range"))));
  }
  ASSERT_TRUE(Shell("profctl dump --input r -o cpu.pprof").ok());
  for (const std::string selection : {"cpu.pprof --focus wait_forever", "r --focus qqqqqq"}) {
    EXPECT_THAT(RefusalOf(selection), testing::AllOf(HasSubstr("nothing matches"), Not(HasSubstr("--type wall"))));
  }
}

TEST_F(Advice, NamesThatAreTooManyToSuggestAreListedByTheAdvisedCommand) {
  std::string stacks;
  for (int i = 1; i <= 40; ++i) stacks += "process" + std::to_string(i) + ";main 1\n";
  dir.Write("many.folded", stacks);
  const std::string command = QuotedCommand(RefusalOf("many.folded --comm qqqqqq"));
  const std::string listed = Shell("profctl " + command + " --input many.folded").out;
  for (int i = 1; i <= 40; ++i) EXPECT_THAT(listed, HasSubstr("process" + std::to_string(i) + "\n"));
}

TEST_F(Advice, WhatIsAdvisedAtATerminalWorks) {
  std::filesystem::copy(KeptRecording(), dir.Path("r"));
  const auto at_terminal = [&](const std::string& line) {
    return Shell("script --quiet --return --command '" + line + "' /dev/null");
  };
  EXPECT_THAT(at_terminal("profctl dump --input r --format pprof").out, HasSubstr("add -o FILE, or redirect it"));
  EXPECT_TRUE(at_terminal("profctl dump --input r --format pprof -o a").ok());
  EXPECT_TRUE(at_terminal("profctl dump --input r --format pprof > b").ok());
  const std::string top = "TERM=unheard-of timeout --foreground 20 profctl top --input r ";
  EXPECT_THAT(at_terminal(top + Advised(at_terminal(top).out, R"(or (--\w+) for a plain table)")).out,
              HasSubstr("SELF"));
}

TEST_F(Advice, PerfsDataAndTextGetAConverterThatWorks) {
  PROFD_REQUIRE(geteuid() == 0, "perf needs root");
  ASSERT_TRUE(
      Shell("perf record -q -N -g -e cpu-clock -F 499 " + Workload("split") + " 0.1 && perf script > text").ok());
  for (const char* file : {"perf.data", "text"}) {
    std::filesystem::remove(dir.Path("new.folded"));
    Follow(RefusalOf(file), file);
    EXPECT_THAT(Shell("profctl top --input new.folded").out, HasSubstr("shallow_leaf")) << file;
  }
  for (const char* options : {"-G", "--header", "-F comm,pid,ip,sym"}) {
    EXPECT_THAT(Shell(std::string("perf script ") + options + " | profctl top --input -").err,
                HasSubstr("stackcollapse-perf.pl"));
  }
}

TEST_F(Advice, LegacyPprofAndUtf16GetAConverterThatWorks) {
  const std::vector<uint64_t> words = {0, 3, 0, 10'000, 0, /* 7 samples: */ 7, 1, 0x1234, /* the end: */ 0, 1, 0};
  dir.Write("cpu", {reinterpret_cast<const char*>(words.data()), words.size() * sizeof(words[0])});
  dir.Write("heap", "heap profile: 1: 64 [1: 64] @ heap/1\n1: 64 [1: 64] @ 0x1234\n");
  dir.Write("goroutines", "goroutine profile: total 2\n2 @ 0x1234\n");
  for (const char* file : {"cpu", "heap", "goroutines"}) {
    Follow(RefusalOf(file), file);
    const Outcome outcome = Shell("profctl dump --input new.pprof");
    EXPECT_GT(ParseFolded(outcome.out).Total(), 0) << file << outcome;
  }
  ASSERT_TRUE(Shell("echo 'main;work 3' | iconv -t UTF-16 > wide").ok());
  Follow(RefusalOf("wide"), "wide");
  EXPECT_EQ(Shell("profctl dump --input new.folded").out, "main;work 3\n");
}

TEST_F(Advice, WhatRecordSaysOfItsFileAndItsTargetWorks) {
  PROFD_REQUIRE_BPF();
  std::promise<pid_t> tid;
  const std::jthread thread([&](const std::stop_token& stop) {
    tid.set_value(gettid());
    while (!stop.stop_requested()) usleep(10'000);
  });
  EXPECT_THAT(Shell("profctl record -p " + std::to_string(tid.get_future().get())).err, HasSubstr("of its process"));

  const Child sleeper({"sleep", "60"});
  const Outcome recorded = Shell("profctl record -d 200ms -o \"it's mine\" -p " + std::to_string(sleeper.pid()));
  ASSERT_TRUE(recorded.ok()) << recorded;
  EXPECT_THAT(recorded.err, HasSubstr("--type offcpu shows where"));
  EXPECT_THAT(Shell(QuotedCommand(recorded.err) + " --type offcpu -n 0").out, HasSubstr("nanosleep"));
}

TEST_F(Advice, AChangeThatRecordOrFuncAdvisesWorks) {
  PROFD_REQUIRE_BPF();
  for (const auto& [asked, advice, changed] : std::vector<std::array<std::string, 3>>{
           {"record true", "put -- before", "record -- true"},
           {"record -o - -- true", "give -o a file", "record -o r -- true"},
           {"record -F 9999999 -- true", "lower it", "record -F 99 -- true"},
           {"record -e page-faults --type wall -- true", "leave out -e or --type wall",
            "record -e page-faults -- true"},
           {"func write", "-- COMMAND", "func write -- /bin/echo"},
           {"func '*' -- /bin/echo", "narrow the pattern", "func 'writ?' -- /bin/echo"},
       }) {
    const Outcome refused = Shell("profctl " + asked);
    EXPECT_FALSE(refused.ok()) << asked;
    EXPECT_THAT(refused.err, HasSubstr(advice)) << asked;
    const Outcome outcome = Shell("profctl " + changed);
    EXPECT_TRUE(outcome.ok()) << changed << outcome;
  }
}

TEST_F(Advice, ProfctlWithoutProfdWorksOnceItIsBesideIt) {
  PROFD_REQUIRE_BPF();
  std::filesystem::copy(ProfctlPath(), dir.path());
  const std::string record = "PATH=/nowhere ./profctl record --memory 64MiB --max-stack-size 1MiB -- /bin/true";
  EXPECT_THAT(Shell(record).err, HasSubstr("install profd beside profctl"));
  std::filesystem::copy(ProfdPath(), dir.path());
  EXPECT_TRUE(Shell(record).ok());
}

TEST_F(Advice, CommandsThatAreAdvisedReachTheSameDaemon) {
  PROFD_REQUIRE_BPF();
  Daemon daemon({.start = false});
  WriteText(daemon.SocketPath(), "");
  EXPECT_THAT(Shell("profd --config " + daemon.ConfigPath()).err, HasSubstr("is not a socket; remove it"));
  std::filesystem::remove(daemon.SocketPath());
  daemon.Start();
  const auto paused = [&] { return nlohmann::json::parse(daemon.Profctl({"status", "--json"}).out).at("paused"); };
  const auto follow = [&](const std::string& message) {
    // Or it would reach this machine's own daemon.
    if (QuotedCommand(message).find(daemon.SocketPath()) == std::string::npos) throw std::runtime_error(message);
    return Follow(message);
  };
  follow(daemon.Profctl({"pause"}).err);
  EXPECT_EQ(paused(), false);
  ASSERT_TRUE(daemon.Profctl({"pause"}).ok());
  EXPECT_THAT(daemon.Profctl({"burst", "-F", "999", "-d", "1s"}).err, HasSubstr("resume first"));
  const std::string status = daemon.Profctl({"status"}).out;
  follow(status.substr(0, status.find("starts it again")));

  EXPECT_THAT(daemon.Profctl({"burst", "-F", "9", "-d", "1s"}).err, HasSubstr("ask for a higher rate"));
  const Outcome burst = daemon.Profctl({"burst", "-F", "999", "-d", "9s", "--no-wait"});
  ASSERT_TRUE(daemon.cgroup().Run({Workload("split"), "0.1"}).ok());
  EXPECT_THAT(follow(burst.err).out, HasSubstr("burn"));

  // Joining a group helps only if it is the socket's.
  std::filesystem::copy(ProfctlPath(), dir.path());
  const auto as_nobody = [&](const std::string& groups) {
    return Shell("setpriv --reuid=nobody --regid=nogroup " + groups + " ./profctl status --socket " +
                 daemon.SocketPath());
  };
  CheckCall(chown(daemon.SocketPath().c_str(), 0, 0), "chown");
  EXPECT_THAT(as_nobody("--clear-groups").err, testing::AllOf(HasSubstr("use sudo"), Not(HasSubstr("usermod"))));
  OutputOf({"chgrp", "users", daemon.SocketPath()});
  EXPECT_THAT(as_nobody("--clear-groups").err, HasSubstr("usermod -aG users"));
  EXPECT_TRUE(as_nobody("--groups=users").ok());
}

TEST_F(Advice, WithoutCgroupsTheMountThatIsAdvisedWorks) {
  PROFD_REQUIRE_BPF();
  const Cgroup cgroup;
  const std::string record = "profctl record -d 50ms --cgroup " + cgroup.path();
  const Outcome outcome = Shell("unshare --mount sh -c 'umount --all --lazy --types cgroup2; " + record +
                                "; mkdir DIRECTORY; mount -t cgroup2 none DIRECTORY; " + record + "'");
  EXPECT_THAT(outcome.err, HasSubstr("mount -t cgroup2 none DIRECTORY"));
  EXPECT_TRUE(outcome.ok()) << outcome;

  const std::string unmount = "umount --all --lazy --types cgroup2\n";
  const std::string doctor = "\nprofctl doctor --socket none";
  const std::string mount = Advised(Unshared(unmount + doctor).out, "fix: (sudo mount [^;]*)");
  EXPECT_THAT(Unshared(unmount + mount + doctor).out, testing::ContainsRegex("ok +cgroup v2"));
}

TEST_F(Advice, TheCapabilitiesThatDoctorAndRecordAskForAreEnough) {
  PROFD_REQUIRE_BPF();
  std::string capabilities = "-all";
  const auto limited = [&] { return "setpriv --bounding-set=" + capabilities + " profctl "; };
  const auto grant = [&](const std::string& message) {
    re2::StringPiece rest(message);
    for (std::string name; RE2::FindAndConsume(&rest, R"(CAP_(\w+))", &name);) capabilities += ",+" + name;
  };
  const auto privileges = [&] {
    return Advised(Shell(limited() + "doctor --socket none").out, R"((\w+ +privileges.*\n(?: +fix.*)?))");
  };
  grant(privileges());
  // Another user's program, in that user's private folder.
  OutputOf({"install", "-D", "--mode=700", "--owner=daemon", Workload("split"), dir.Path("home/hidden")});
  OutputOf({"chmod", "700", dir.Path("home")});
  OutputOf({"chown", "daemon", dir.Path("home")});
  const Cgroup cgroup;
  Child busy = cgroup.Start({dir.Path("home/hidden"), "60"}, {.user = 1});
  const auto record = [&] { return Shell(limited() + "record -d 300ms -o r --cgroup " + cgroup.path()); };
  const std::string at_first = capabilities;
  grant(Advised(record().err, "may not read it(.*)"));
  EXPECT_THAT(record().err, Not(HasSubstr("may not read it")));
  EXPECT_THAT(Shell("profctl top --input r").out, HasSubstr("shallow_leaf"));
  busy.Stop();

  capabilities = at_first;
  grant(privileges());
  grant(privileges());
  EXPECT_THAT(privileges(), HasSubstr("enough for every command"));
}

TEST_F(Advice, ThePackageThatIsAdvisedHoldsTheMissingLibrary) {
  PROFD_REQUIRE_BPF();
  dir.Write("push.yaml", "push:\n  url: http://127.0.0.1:1\n");
  OutputOf({"strip", "-o", dir.Path("bare"), Workload("split")});
  for (const auto& [library, command] : std::vector<std::pair<std::string, std::string>>{
           {"libcurl.so.4", "profd --check-config --config push.yaml"},
           {"libdebuginfod.so.1",
            "no_proxy=127.0.0.1 profctl record -o r --debuginfod http://127.0.0.1:1 -- ./bare 0.1"},
       }) {
    const std::string remove = "mount --bind /dev/null /usr/lib/$(gcc -dumpmachine)/" + library + "\n";
    const std::string message = Unshared(remove + command).err;
    EXPECT_THAT(message, Not(HasSubstr("symbols.debuginfod_urls")));
    const std::string package = Advised(message, "needs " + library + R"(: install the package (\S+))");
    const std::string install = fmt::format("umount $(dpkg --listfiles {0} {0}t64 2> /dev/null | grep '/{1}$')\n",
                                            package, library);  // which provides it on Debian 13
    const Outcome outcome = Unshared(fmt::format("{}{}{}", remove, install, command));
    EXPECT_TRUE(outcome.ok()) << outcome;
    EXPECT_THAT(outcome.err, Not(HasSubstr(library)));
  }
}

TEST_F(Advice, TheBpfLogSaysWhyProgramsWereRefused) {
  PROFD_REQUIRE_BPF();
  const Daemon daemon({.start = false});
  // libbpf also looks for a kernel in these.
  const std::string spoil =
      "mount --bind " + dir.Write("junk", "junk") +
      " /sys/kernel/btf/vmlinux\n"
      "for d in /boot /lib/modules /usr/lib/debug; do [ ! -d $d ] || mount -t tmpfs none $d; done\n";
  for (const std::string& command :
       {"profd --config " + daemon.ConfigPath(), std::string("profctl record -o r -- true"),
        std::string("profctl func write -- /bin/echo")}) {
    const std::string message = Unshared(spoil + command).err;
    EXPECT_THAT(message, Not(HasSubstr("libbpf")));
    const std::string prefix = spoil + Advised(message, R"(`(.*)\.\.\.`)");
    EXPECT_THAT(Unshared(prefix + command).err,
                testing::ContainsRegex("libbpf: failed to (find valid|read) kernel BTF"))
        << command;
  }
}

}  // namespace
}  // namespace profd::test
