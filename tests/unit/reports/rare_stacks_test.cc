#include "profd/profile/rare_stacks.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

namespace profd {
namespace {

TEST(RareStacks, ProcessesThatGiveUpTheirNamesStayInTheirUnit) {
  constexpr int kProcesses = 10'000;
  Profile profile;
  for (int pid = 1; pid <= kProcesses; ++pid) {
    const TaskId task = profile.names.Intern(Task{
        .pid = pid, .process = profile.names.Intern(fmt::format("job-{}", pid)), .unit = profile.names.Intern("a")});
    profile.Add({.task = task}, {.value = 1});
    profile.AddThread(task, {.cpu = Duration(1)});
  }
  ASSERT_TRUE(MergeRareStacks(profile, 500'000));
  EXPECT_LT(profile.MemoryBytes(), 500'000);
  const auto in_unit = [&](TaskId task) { return profile.names[profile.names[task].unit] == "a"; };
  int64_t sampled = 0;
  Duration exact{};
  for (const Sample& sample : profile.samples()) sampled += in_unit(sample.key.task) ? sample.amount.value : 0;
  for (const ThreadRow& row : profile.threads()) exact += in_unit(row.task) ? row.totals.cpu : Duration();
  EXPECT_EQ(sampled, kProcesses);
  EXPECT_EQ(exact.count(), kProcesses);
}

}  // namespace
}  // namespace profd
