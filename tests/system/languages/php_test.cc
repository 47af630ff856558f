#include "tests/system/languages/php_checks.h"

namespace profd::test {
namespace {

const std::string kPhp = FirstMatch("/usr/bin/php8.?");

// It listens on "socket" in `dir`.
Command Fpm(const TempDir& dir, const Command& options) {
  const std::string config =
      dir.Write("fpm.conf", "[global]\nerror_log = " + dir.Path("log") + "\n[www]\nlisten = " + dir.Path("socket") +
                                "\npm = static\npm.max_children = 2\n");
  return Concat({FirstMatch("/usr/sbin/php-fpm8.?"), "-FR", "-y", config}, options);
}

using Php = Scripted;

TEST_F(Php, ThreePathsHaveTheirSharesAndLinesUnderRecord) { ExpectPhpShopIsRecorded(kPhp); }

TEST_F(Php, FpmsWorkersNeverGetAStaleNameAndAreIdleBetweenRequests) {
  const TempDir dir;
  const std::string socket = dir.Path("socket");
  for (const char* opcache : {"opcache.enable=0", "opcache.enable=1"}) {
    const Cgroup pool(*cgroup, opcache);
    Serve(kPhp, Fpm(dir, {"-nd", "zend_extension=opcache", "-d", opcache, "-d", "opcache.file_update_protection=0"}),
          socket, pool);
    ExpectJobsInTheirLanes(daemon->Dump({"--cgroup", pool.path()}), "");
  }
  const std::string table = daemon->Profctl({"top", "--cgroup", cgroup->path(), "--type", "blocked"}).out;
  EXPECT_THAT(table, testing::ContainsRegex("[0-9] m?s +libc.so.6 +accept\n")) << "in the column of idle time";
}

TEST_F(Php, TwigUnderFpmIsWholeAndNamed) {
  PROFD_REQUIRE(Exists("/usr/share/php/Twig"), "php-twig is not installed");
  const TempDir dir;
  Serve(kPhp, Fpm(dir, {}), dir.Path("socket"), *cgroup, "page.php", "700");
  const Folded profile = Dump();
  ExpectWholeAndNamed(profile);
  EXPECT_GT(profile.UnderPath({"catalogue_[j]", "Twig\\Environment::render_[j]", "Twig\\Lexer::tokenize_[j]"}), 0)
      << profile;
  EXPECT_GT(profile.Under("page.php:{main}_[j]"), 0.5 * profile.Total()) << profile;
}

TEST_F(Php, WaitsAndCollectionsBelongToTheirFunctions) {
  const TempDir dir;
  const Child php = cgroup->Start({kPhp, "-n", PhpScript("stuck.php"), dir.Path("lock")}, {.interactive = true});
  ASSERT_TRUE(WaitUntil([&] { return Dump({"--type", "blocked", "--idle"}).Under("fgets()") > 0; }));
  php.Send("\n");
  ASSERT_TRUE(php.WaitForOutput("ready"));
  EXPECT_TRUE(WaitUntil([&] {
    return Dump({"--type", "blocked", "--reason", "lock"}).UnderPath({"take_[j]", "flock()"}) > 0;
  })) << Dump({"--type", "blocked"});
  const Folded asleep = Dump({"--type", "blocked", "--idle", "--reason", "sleep"});
  EXPECT_GT(asleep.UnderPath({"nap_[j]", "usleep()"}), 90'000) << asleep;
  EXPECT_GT(Dump().UnderPath({"tidy_[j]", "[garbage collection]", "zend_gc_collect_cycles"}), 0) << Dump();
}

TEST_F(Php, ForgedFramesCostOnlyTheirNames) {
  daemon->cgroup().Run({Workload("forged_php"), "20220829"});
  Dump();  // by now, the executable is known
  ExpectForgeryCostsOnlyNames(Profile({Workload("forged_php"), "20220829"}));
}

TEST_F(Php, AVersionThatCannotBeReadKeepsItsNativeFramesAndSaysSo) {
  daemon->cgroup().Run({Workload("forged_php"), "20990101"});
  Dump();
  ExpectNativeFramesAnd("this version of PHP is not supported", Profile({Workload("forged_php"), "20990101"}), *daemon);
}

TEST(PhpBeforeTheDaemon, HasItsShares) {
  PROFD_REQUIRE_BPF();
  const auto [profile, truth] = ProfileAttached({kPhp, "-n", PhpScript("shop.php"), "2", "wait"});
  ExpectPhpShopsShares(profile, truth);
}

}  // namespace
}  // namespace profd::test
