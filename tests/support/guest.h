#pragma once

#include <gtest/gtest.h>

#include <string>
#include <string_view>

namespace profd::test {

// "6.1" or "6.12" under scripts/guest, and empty anywhere else.
std::string GuestKernel();

// The path of a module that profd_guest_module built for the running guest.
std::string GuestModule(std::string_view name);

// The fixture of every test that profiles or changes the whole machine. Outside a guest, it fails before the test runs.
class GuestTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(GuestKernel(), "") << "this test changes the machine: run it with scripts/guest"; }
};

}  // namespace profd::test
