#include <gmock/gmock.h>

#include "profd/base/text.h"
#include "tests/support/files.h"
#include "tests/support/process.h"
#include "tests/support/requirements.h"

namespace profd::test {
namespace {

using testing::HasSubstr;

std::string Shell(const std::string& script, const std::string& argument) {
  return OutputOf({"sh", "-ec", script, "sh", argument});
}

TEST(Tarball, RecordsFromWhereverItIsUnpacked) {
  PROFD_REQUIRE_BPF();
  const TempDir dir;
  OutputOf({"tar", "-xf", BuildPath(PROFD_TARBALL), "--strip-components=1", "-C", dir.path()});
  OutputOf({dir.Path("bin/profctl"), "record", "-o", dir.Path("run.pprof"), "--", Workload("split"), "0.1"});
  EXPECT_THAT(OutputOf({dir.Path("bin/profctl"), "dump", "--input", dir.Path("run.pprof")}),
              HasSubstr("start_thread;worker;"));
  EXPECT_THAT(ReadText(dir.Path("lib/systemd/system/profd.service")), HasSubstr("ExecStart=\"/usr/local/bin/profd\""));
  if (PROFD_PORTABLE != 0) {
    EXPECT_EQ(Shell("ldd $1 | grep libZy | grep -v lib/profd/ || true", dir.Path("bin/profd")), "");
    EXPECT_THAT(ReadText(dir.Path("share/doc/profd/licences/libre2-dev")), HasSubstr("RE2"));
  }
}

// RHEL 9 has the oldest C library of those that are supported, 2.34.
TEST(Rpm, KeepsItsConfigurationAndIfPortableNeedsOnlyWhatEveryDistributionHas) {
  const std::string rpm = BuildPath(PROFD_RPM);
  EXPECT_EQ(OutputOf({"rpm", "--query", "--configfiles", "--package", rpm}), "/etc/profd/profd.yaml\n");
  EXPECT_THAT(OutputOf({"rpm", "--query", "--list", "--package", rpm}),
              HasSubstr("/usr/lib/systemd/system/profd.service\n"));
  EXPECT_THAT(OutputOf({"rpm", "--query", "--scripts", "--package", rpm}), HasSubstr("systemd-sysusers profd.conf"));
  const std::string needs = Shell("rpm --query --requires --package $1 | grep '^lib'", rpm);
  EXPECT_THAT(needs, HasSubstr("libdw.so.1"));
  if (PROFD_PORTABLE == 0) return;
  for (const std::string_view need : Split(needs, '\n')) {
    EXPECT_THAT(std::string(need),
                testing::MatchesRegex("lib(c|m|gcc_s|cap|dw|elf|lzma|seccomp|systemd|z|zstd)[.]so.*"));
    EXPECT_THAT(std::string(need), testing::Not(testing::ContainsRegex("GLIBC_2[.](3[5-9]|[4-9][0-9])")));
  }
}

}  // namespace
}  // namespace profd::test
