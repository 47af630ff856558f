#include "profd/base/blocking_jobs.h"

#include <gtest/gtest.h>

#include <future>

#include "tests/support/wait.h"

namespace profd {
namespace {

class BlockingJobsTest : public testing::Test {
 protected:
  // It hangs until the test ends.
  BlockingJobs::Job HungJob() {
    return [released = released_] {
      released.wait();
      return BlockingJobs::Completion();
    };
  }

  bool CompletesAJob(BlockingJobs& jobs, uint64_t lane) {
    done_ = false;
    jobs.Submit(lane, [this]() -> BlockingJobs::Completion { return [this] { done_ = true; }; });
    return test::WaitUntil([&] {
      jobs.Poll();
      return done_;
    });
  }

  void TearDown() override { release_.set_value(); }

  static constexpr Duration kPatience = std::chrono::milliseconds(10);
  std::promise<void> release_;
  std::shared_future<void> released_ = release_.get_future().share();
  bool done_ = false;
};

TEST_F(BlockingJobsTest, AHungJobHoldsUpNoOther) {
  BlockingJobs jobs({.patience = kPatience, .max_threads = 2});
  jobs.Submit(HungJob());
  EXPECT_TRUE(CompletesAJob(jobs, 0));
}

TEST_F(BlockingJobsTest, AHungLaneFillsUpAndHoldsUpNoOther) {
  BlockingJobs jobs({.patience = kPatience, .max_threads = 2, .max_threads_of_lane = 1, .max_waiting_in_lane = 3});
  int accepted = 0;
  for (int i = 0; i < 10; ++i) accepted += jobs.Submit(1, HungJob()) ? 1 : 0;
  EXPECT_LE(accepted, 4);  // one may have begun
  EXPECT_TRUE(CompletesAJob(jobs, 2));
}

}  // namespace
}  // namespace profd
