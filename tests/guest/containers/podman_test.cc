#include <gmock/gmock.h>

#include "tests/guest/containers/runtime_machine.h"

namespace profd::test {
namespace {

// Without D-Bus or a network.
Command Podman(const Command& arguments) {
  return Concat({"podman", "--cgroup-manager=cgroupfs", "--events-backend=none", "--runtime=crun"}, arguments);
}

using OnOneKernel = RuntimeMachine;

TEST_F(OnOneKernel, APodmanContainerThatHasGoneHasItsNameItsImageAndItsPythonFrames) {
  Child load(Podman({"load", "--input", TillArchive()}));
  StartProfd();
  const Outcome loaded = load.Wait();
  ASSERT_TRUE(loaded.ok()) << loaded;
  const std::string output =
      OutputOf(Podman(Concat({"run", "--rm", "--network=none", "--name=till", kTillImage}, Till("3"))));
  ExpectTillIn("till", output);
  EXPECT_THAT(Top({"--by", "image", "--image", "till"}), testing::ElementsAre(testing::Key(kTillImage)));
}

}  // namespace
}  // namespace profd::test
