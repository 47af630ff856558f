#pragma once

#include "tests/system/languages/scripts.h"

// What must hold of every build of PHP.
namespace profd::test {

inline std::string PhpScript(const std::string& name) { return SourcePath("tests/workloads/php/" + name); }

inline void ExpectPhpShopsShares(const Folded& profile, const Truth& truth) {
  ExpectTrueShares(profile, truth,
                   {{"pure", {"shop.php:{main}_[j]", "main_[j]", "pure_[j]"}},
                    {"native", {"shop.php:{main}_[j]", "main_[j]", "native_[j]"}},
                    {"callbacks", {"shop.php:{main}_[j]", "main_[j]", "callbacks_[j]"}}});
  const auto share = [&](const Chain& path) { return 1.0 * profile.UnderPath(path) / profile.Under(path.front()); };
  EXPECT_GT(share({"pure_[j]", "Cart::total_[j]"}), 0.9) << profile;
  EXPECT_GT(share({"native_[j]", "openssl_digest()", "SHA256_Update"}), 0.7) << profile;
  EXPECT_GT(share({"callbacks_[j]", "shop.php:{closure:31}_[j]", "weight_[j]"}), 0.5) << profile;
  EXPECT_GT(share({"callbacks_[j]", "prices_[j]"}), 0) << profile;
}

inline void ExpectPhpShopIsRecorded(const std::string& php) {
  const Recording recording({php, "-n", PhpScript("shop.php"), "2"});
  ExpectPhpShopsShares(recording.Dump(), recording.truth());
  const Folded lines = recording.Dump({"--lines"});
  EXPECT_GT(lines.UnderPath({"pure (shop.php:22)_[j]", "Cart::total (shop.php:7)_[j]"}),
            0.7 * lines.Under("pure (shop.php:22)_[j]"))
      << lines;
  const Folded native = recording.Dump({"--native"});
  const Chain through_c = {"execute_ex",         "callbacks_[j]", "array_map()",
                           "zend_call_function", "execute_ex",    "weight_[j]"};
  EXPECT_GT(native.UnderPath(through_c), 0.95 * native.Under("weight_[j]")) << native;
}

// `server` runs in the cgroup until `socket` has served the script that often.
inline void Serve(const std::string& php, const Command& server, const std::string& socket, const Cgroup& cgroup,
                  const std::string& script = "churn.php", const std::string& requests = "30") {
  Child child = cgroup.Start(server);
  ASSERT_TRUE(WaitUntil([&] { return Exists(socket); })) << child.Err();
  const Outcome client = RunCommand({php, "-n", PhpScript("client.php"), socket, PhpScript(script), requests});
  EXPECT_TRUE(client.ok()) << client;
  child.Stop();
}

}  // namespace profd::test
