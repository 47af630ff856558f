#pragma once

#include <gtest/gtest.h>

#include <string>

namespace profd::test {

bool InCi();
// Why BPF programs cannot be tested here, or empty.
std::string WhyNoBpf();

}  // namespace profd::test

// Skips the test, with the reason, unless the condition holds. In CI it fails instead. For a test's body or SetUp.
#define PROFD_REQUIRE(condition, reason)                                        \
  do {                                                                          \
    if (condition) break;                                                       \
    if (::profd::test::InCi()) FAIL() << "CI must run this test: " << (reason); \
    GTEST_SKIP() << (reason);                                                   \
  } while (false)

#define PROFD_REQUIRE_BPF() PROFD_REQUIRE(::profd::test::WhyNoBpf().empty(), ::profd::test::WhyNoBpf())
