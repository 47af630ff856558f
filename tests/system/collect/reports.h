#pragma once

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/support/daemon.h"
#include "tests/support/recording.h"
#include "tests/support/requirements.h"

namespace profd::test {

using nlohmann::json;

class Collecting : public testing::Test {
 protected:
  void SetUp() override { PROFD_REQUIRE_BPF(); }
};

// `source` is a Daemon or a Recording.
template <typename Source>
json JsonOf(const Source& source, const Command& arguments) {
  const Outcome outcome = source.Profctl(Concat(arguments, {"--json"}));
  EXPECT_TRUE(outcome.ok()) << outcome;
  return json::parse(outcome.out);
}

inline json RowOfThread(const json& threads, const std::string& name) {
  for (const json& row : threads.at("rows")) {
    if (row.at("thread") == name) return row;
  }
  throw std::runtime_error("no thread " + name + " in " + threads.dump());
}

inline int64_t SamplesLost(const json& status) {
  int64_t lost = 0;
  for (const json& count : status.at("samples_lost")) lost += count.get<int64_t>();
  return lost;
}

inline void ExpectEverySampleAccountedFor(const json& status) {
  EXPECT_GT(status.at("samples_taken"), 0);
  EXPECT_EQ(status.at("samples_taken"), status.at("samples_reported").get<int64_t>() + SamplesLost(status));
}

// Matches a whole number within a percentage of the truth.
inline testing::Matcher<int64_t> Within(double percent, int64_t truth) {
  const auto margin = static_cast<int64_t>(static_cast<double>(truth) * percent / 100);
  return testing::AllOf(testing::Ge(truth - margin), testing::Le(truth + margin));
}

}  // namespace profd::test
