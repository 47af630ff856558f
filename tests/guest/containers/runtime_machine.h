#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "tests/support/guest.h"
#include "tests/support/process.h"

namespace profd::test {

inline const std::string kTillImage = "localhost/till:1";
std::string TillArchive();
// The command that uses so much CPU time in that image.
Command Till(const std::string& seconds);

using TopRows = std::map<std::string, int64_t>;  // microseconds by name
TopRows ParseTopRows(const std::string& json);

// A guest with the container runtimes that fetch-runtimes has unpacked.
class RuntimeMachine : public GuestTest {
 protected:
  void SetUp() override;
  void TearDown() override;

  // It ends with the test. `settings` are further lines of its [Service].
  void StartService(const std::string& name, const Command& command, const std::string& settings = "");
  // profd under its unit's sandbox.
  void StartProfd();
  static TopRows Top(const Command& arguments);
  // That the container has its own row, with at least the time that `output` of Till gives, and Python's frames.
  static void ExpectTillIn(const std::string& container, const std::string& output);

 private:
  void StartUnit(const std::string& name, const std::string& text);

  Command units_;
};

}  // namespace profd::test
