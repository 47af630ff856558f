#include "tests/system/kernel/probed_fixtures.h"

namespace profd::test {
namespace {

using testing::HasSubstr;

TEST_F(Heap, JemallocIsProbed) { ExpectTheLeaksUnder("libjemalloc.so.2"); }
TEST_F(Heap, TcmallocIsProbed) { ExpectTheLeaksUnder("libtcmalloc_minimal.so.4"); }
TEST_F(Heap, MimallocIsProbed) { ExpectTheLeaksUnder("libmimalloc.so"); }

TEST_F(Heap, ARunningScriptsLeakHasItsFunction) {
  const std::string script = R"(
import sys
kept = []
def remember(): kept.append(bytearray(10000))
def forget(): bytearray(10000)
print("ready", flush=True)
input()
for i in range(500): forget(); remember()
print("done", flush=True)
input()
)";
  const Outcome recorded = AttachTo({"/usr/bin/python3", "-c", script}, {"record", "--heap", "-o", file_});
  ASSERT_TRUE(recorded.ok()) << recorded;
  const Folded live = FoldedOf(file_);
  EXPECT_NEAR(live.Sum([](const auto& stack) { return stack.Mentions(":remember"); }), 5e6, 5e4) << live;
  EXPECT_NEAR(live.Total(), 5e6, 5e4) << live;
}

TEST_F(Heap, GrowthThatIsNotByMallocIsPointedOut) {
  const std::string script = R"(
print("ready", flush=True)
input()
kept = None
for i in range(500000): kept = (kept,)
print("done", flush=True)
input()
)";
  const Outcome recorded = AttachTo({"/usr/bin/python3", "-c", script}, {"record", "--heap", "-o", file_});
  EXPECT_THAT(recorded.err, testing::ContainsRegex("Resident memory grew by much more, 2[0-9.]+ MiB"));
}

TEST_F(Heap, AnExecOfARunningProcessLeavesNoLeak) {
  const Outcome recorded = AttachTo({"sh", "-c", "echo ready; read line; exec sh -c 'echo done; read line'"},
                                    {"record", "--heap", "-o", file_});
  EXPECT_THAT(recorded.err, HasSubstr("began a new program"));
  EXPECT_FALSE(Exists(file_));
}

TEST_F(Heap, AnAllocatorThatIsBuiltInUnderAPrefixIsProbed) {
  ASSERT_TRUE(Record({Workload("own_allocator")}).ok());
  const Folded live = FoldedOf(file_);
  EXPECT_EQ(live.Under("leaks"), 100'000) << live;
  EXPECT_EQ(live.Total(), 100'000) << live;
}

// It counts its own blocks, with their padding.
TEST_F(Heap, RedisHoldsWhatItSaysThatItHolds) {
  const std::string socket = dir_.Path("socket");
  Child redis({"redis-server", "--port", "0", "--unixsocket", socket, "--save", ""});
  ASSERT_TRUE(redis.WaitForOutput("accept connections"));
  const auto used = [&] {
    const std::string info = OutputOf({"redis-cli", "-s", socket, "info", "memory"});
    return std::stod(info.substr(info.find(':', info.find("used_memory:")) + 1));
  };
  Child profctl({ProfctlPath(), "record", "--heap", "-d", "10m", "-o", file_, "-p", std::to_string(redis.pid())});
  ASSERT_TRUE(profctl.WaitForOutput("Probing")) << profctl.Err();
  const double before = used();
  OutputOf({"redis-benchmark", "-s", socket, "-c", "1", "-n", "5000", "-d", "1000", "-t", "set,get,lpush"});
  const double grown = used() - before;
  ASSERT_TRUE(profctl.Stop().ok());
  const Folded live = FoldedOf(file_);
  EXPECT_NEAR(live.Total(), grown, grown * 0.1) << live;
  EXPECT_NEAR(live.Under("pushGenericCommand"), 5e6, 5e5) << live;
}

}  // namespace
}  // namespace profd::test
