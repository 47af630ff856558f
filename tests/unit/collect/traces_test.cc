#include "daemon/account/traces.h"

#include "daemon/runtime/runtimes.h"
#include "tests/unit/binaries/program_fixture.h"

namespace profd::test {
namespace {

using testing::HasSubstr;

// Plays the kernel's part for a process that maps real files. Readers are heard only when a test lets them be.
class NamingTraces : public WithProgram {
 protected:
  struct Mapped {
    symbols::BinaryId binary;
    uint64_t start = 0;
  };

  NamingTraces() { user_->OnEvent({MonoNow(), getpid(), getpid(), process::ExecEvent{}}); }

  Mapped Map(const std::string& path) {
    constexpr uint64_t kSize = 0x10000;
    const symbols::MappedFile file = namer_.PastMapping(path);
    next_start_ += kSize;
    const process::MapEvent map{
        .start = next_start_, .size = kSize, .device = file.device, .inode = file.inode, .path = path};
    user_->OnEvent({file.mapped_at, getpid(), getpid(), map});
    return {namer_->Open(file), next_start_};
  }

  // Of a function that has nothing but its return address on the stack.
  account::TraceRef Sample(uint64_t leaf, uint64_t return_address) {
    constexpr uint64_t kStack = 0x7000'0008;
    AbiStack head{
        .thread = {.pid = getpid(), .tid = getpid()}, .softirq = -1, .user_state = kAbiUserWhole, .range_count = 1};
    head.header.time = MonoNow().time_since_epoch().count();
    head.registers[arch::kProgramCounter] = leaf;
    head.registers[arch::kStackPointer] = kStack;
    head.ranges[0] = {.address = kStack, .size = sizeof(return_address)};
    return traces_.Add({.head = head, .user = std::as_bytes(std::span(&return_address, 1))});
  }

  // As the next slice would show it, leaf first.
  std::string Text(const account::TraceRef& trace) {
    user_->Poll(MonoNow());
    traces_.BeginRound();
    const Dictionary& names = namer_.names();
    std::string text;
    for (const FrameId id : names[traces_.Name(*trace).stack]) text += fmt::format("{};", names[names[id].function]);
    return text;
  }

  Namer namer_;
  std::unique_ptr<unwind::UserStacks> user_ =
      unwind::UserStacks::Create(*namer_, namer_.names(), {}, runtime::MakeRuntimes());
  std::unique_ptr<kernel::KernelStacks> kernel_ =
      kernel::KernelStacks::Create(dir_.Write("kallsyms", ""), namer_.names());
  account::Traces traces_{*user_, *kernel_, namer_.names()};
  uint64_t next_start_ = 0x400000;
};

TEST_F(NamingTraces, InlinedFramesThatComeLateReachTheStacksSeenBeforeThem) {
  Namer other;
  const std::vector<std::string> stacks = other.At(other.Open(builds().original), builds().hidden);
  const uint64_t hot = builds().hidden.at(std::ranges::find(stacks, "innermost middle hidden") - stacks.begin()).offset;
  const uint64_t entry = OffsetOf(builds().original, "_start");
  const Mapped program = Map(builds().original);
  ASSERT_NE(namer_.Rule(program.binary, hot), nullptr);
  ASSERT_NE(namer_.Rule(program.binary, entry), nullptr);

  const account::TraceRef trace = Sample(program.start + hot, program.start + entry + 1);
  namer_.Skip(std::chrono::seconds(3));  // the question is sent only after its deadline
  ASSERT_EQ(Text(trace), "hidden;_start;");
  ASSERT_TRUE(traces_.Settled(MonoNow()));

  EXPECT_TRUE(WaitUntil([&] {
    namer_.Turn();
    return Text(trace) == "innermost;middle;hidden;_start;" && trace->final;
  })) << Text(trace);
}

TEST_F(NamingTraces, AStrippedCallerKeepsItsFrameWhenItsFileIsForgotten) {
  const std::string whole = BuildNested(dir_.Path("whole"));
  const uint64_t entry = OffsetOf(whole, "_start");
  OutputOf({"strip", "-o", dir_.Path("sleeper"), whole});
  const Mapped caller = Map(dir_.Path("sleeper"));
  const Mapped library = Map(builds().original);
  ASSERT_NE(namer_.Rule(caller.binary, entry + 8), nullptr);
  const auto sample = [&] {
    namer_.Await([&] {
      const auto rule = namer_->RuleAt(library.binary, exported());
      if (rule.wants_mapping) namer_->Offer(library.binary, namer_.PastMapping(builds().original));
      return rule;
    });
    return Sample(library.start + exported(), caller.start + entry + 9);
  };
  const account::TraceRef trace = sample();
  const std::string expected = "exported;" + Unnamed("sleeper", entry) + ";";
  ASSERT_EQ(Text(trace), expected);

  namer_.Skip(std::chrono::seconds(3));
  const std::string long_name(2000, 'x');
  for (uint64_t inode = 1; inode <= 1000; ++inode) namer_->Open({.inode = inode, .path = long_name});
  namer_.Skip(std::chrono::seconds(3));
  ASSERT_EQ(namer_->Report(caller.binary).path, "");
  EXPECT_EQ(Text(trace), expected);

  sample();
  EXPECT_THAT(namer_->Report(caller.binary).path, HasSubstr("sleeper"));
  EXPECT_EQ(Text(trace), expected);
}

}  // namespace
}  // namespace profd::test
