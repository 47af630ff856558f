#include <gmock/gmock.h>
#include <sys/stat.h>

#include "tests/support/daemon.h"
#include "tests/support/manual.h"
#include "tests/support/requirements.h"

namespace profd::test {
namespace {

using testing::HasSubstr;

class Installed : public testing::Test {
 protected:
  void SetUp() override {
    PROFD_REQUIRE_BPF();
    OutputOf({PROFD_CMAKE, "--install", PROFD_BUILD_DIR, "--prefix", prefix_.path()});
  }

  // Runs a command where the sources and the build have gone.
  static Command WithoutCheckout(const Command& command) {
    constexpr const char* kHide = R"(
      for folder in "$1" "$2" "$3"; do [ ! -d "$folder" ] || mount -t tmpfs empty "$folder"; done
      shift 3
      cd /
      exec "$@")";
    return Concat({"unshare", "--mount", "sh", "-ec", kHide, "sh", PROFD_BUILD_DIR, PROFD_SOURCE_DIR, SourcePath("")},
                  command);
  }

  std::string Profctl() const { return prefix_.Path("bin/profctl"); }

  // What bash offers for the last word.
  std::string Completions(const Command& words) const {
    constexpr const char* kComplete = R"(
      source "$0"
      COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
      _profctl "$1" "${@: -1}" "${@: -2:1}"
      echo "${COMPREPLY[*]}")";
    const std::string script = prefix_.Path("share/bash-completion/completions/profctl");
    return OutputOf(Concat({"bash", "-c", kComplete, script, Profctl()}, words));
  }

  TempDir prefix_;
  TempDir work_;
};

TEST_F(Installed, RecordsAndDrawsWithTheCheckoutGone) {
  OutputOf({"cp", Workload("split"), work_.path()});
  ASSERT_FALSE(RunCommand(WithoutCheckout({"test", "-e", ProfdPath()})).ok());
  const std::string file = work_.Path("split.pprof");
  OutputOf(WithoutCheckout({Profctl(), "record", "-o", file, "--", work_.Path("split"), "0.3"}));

  const Folded stacks = ParseFolded(OutputOf(WithoutCheckout({Profctl(), "dump", "--input", file})));
  EXPECT_GT(stacks.UnderPath({"start_thread", "worker", "through_libc", "callback_leaf"}), 0) << stacks;
  const std::string page = OutputOf(WithoutCheckout({Profctl(), "dump", "--input", file, "--format", "html"}));
  EXPECT_THAT(page, HasSubstr("callback_leaf"));
}

TEST_F(Installed, TheUnitStartsTheProgramInThePrefix) {
  const std::string unit = prefix_.Path("lib/systemd/system/profd.service");
  EXPECT_THAT(ReadText(unit), HasSubstr("ExecStart=\"" + prefix_.Path("bin/profd") + "\"\n"));
  const Outcome verified =
      RunCommand({"systemd-analyze", "verify", unit}, {.env = {"MANPATH=" + prefix_.Path("share/man")}});
  EXPECT_TRUE(verified.ok()) << verified;
  EXPECT_THAT(verified.err, testing::Not(HasSubstr("profd")));
}

TEST_F(Installed, EveryExampleInTheManualOfProfctlRuns) {
  const Daemon daemon;
  const Child busy = daemon.cgroup().Start({Workload("waits"), "600"});
  const std::string shim = "#!/bin/sh\nexec " + Profctl() + " --socket " + daemon.SocketPath() + " \"$@\"\n";
  ASSERT_EQ(chmod(work_.Write("bin/profctl", shim).c_str(), 0755), 0);
  const RunOptions options{.env = {"PATH=" + work_.Path("bin") + ":/usr/bin"}, .directory = work_.path()};

  const std::vector<std::string> examples = ManualExamples(prefix_.Path("share/man/man1/profctl.1.gz"));
  EXPECT_GE(examples.size(), 10U);
  for (const std::string& example : examples) {
    const Outcome outcome = RunCommand({"sh", "-c", example}, options);
    EXPECT_TRUE(outcome.ok()) << example << ": " << outcome;
  }
  EXPECT_THAT(ReadText(work_.Path("xz.html")), HasSubstr("lzma"));
}

TEST_F(Installed, TheManualsListOptionsAndKeysWithoutAFormattingWarning) {
  const auto page = [&](const char* name) {
    const Outcome shown =
        RunCommand({"man", "--warnings", "--manpath", prefix_.Path("share/man"), name}, {.env = {"MANWIDTH=130"}});
    EXPECT_EQ(shown.err, "") << name;
    return shown.out;
  };
  const std::string profctl = page("profctl");
  for (const char* option : {"--baseline-since TIME", "--no-kthreads", "--wakers", "-F,--frequency HZ"}) {
    EXPECT_THAT(profctl, HasSubstr(option));
  }
  EXPECT_THAT(page("profd"), HasSubstr("--check-config"));
  EXPECT_THAT(page("profd.yaml"), HasSubstr("max_age:"));
}

TEST_F(Installed, BashCompletesCommandsOptionsAndChoices) {
  EXPECT_EQ(Completions({"do"}), "doctor\n");
  EXPECT_EQ(Completions({"--socket", "x", "dump", "--wak"}), "--wakers\n");
  EXPECT_EQ(Completions({"top", "--by", "fu"}), "function\n");
  EXPECT_EQ(Completions({"dump", "--format", "sp"}), "speedscope\n");
  EXPECT_EQ(Completions({"record", "-o", ""}), "\n");
  EXPECT_THAT(Completions({"record", "--", "sha256s"}), HasSubstr("sha256sum"));
}

TEST_F(Installed, ZshCompletesCommandsOptionsAndChoices) {
  // Types into an interactive shell, where `profctl` is completed but the line is only echoed.
  const std::string script = work_.Write("type.zsh", R"(
    zmodload zsh/zpty
    zpty shell zsh -f -i
    zpty -w shell "path=($1/bin \$path) fpath=($1/share/zsh/site-functions \$fpath); autoload compinit; compinit -uD"
    zpty -w shell 'precmd() { print ready$((6 * 7)) }'
    zpty -r shell seen '*ready42*'
    zpty -w shell $'profctl du\t--wak\t--format spe\t\C-aecho completed$((6 * 7)) '
    zpty -r shell seen '*completed42*'$'\n'
    print -r -- $seen)");
  EXPECT_THAT(OutputOf({"zsh", "-f", script, prefix_.path()}, {.env = {"EDITOR=emacs", "VISUAL=emacs", "TERM=xterm"}}),
              HasSubstr("completed42 profctl dump --wakers --format speedscope"));
}

TEST_F(Installed, DoctorTriesACollectorOrNamesThePrivilegeThatIsMissing) {
  const Command doctor = {Profctl(), "--socket", work_.Path("none.sock"), "doctor"};
  const Outcome as_root = RunCommand(doctor);
  EXPECT_TRUE(as_root.ok()) << as_root;
  EXPECT_THAT(as_root.out, testing::ContainsRegex("ok +trial run"));

  const Outcome as_nobody = RunCommand(doctor, {.user = kNobody});
  EXPECT_EQ(as_nobody.status, 1) << as_nobody;
  EXPECT_THAT(as_nobody.out, testing::ContainsRegex("BROKEN +privileges"));
  EXPECT_THAT(as_nobody.out, HasSubstr("fix: use sudo"));
}

}  // namespace
}  // namespace profd::test
