#include "tests/guest/containers/runtime_machine.h"

#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "tests/support/files.h"
#include "tests/support/folded.h"
#include "tests/support/truth.h"

namespace profd::test {

std::string TillArchive() { return BuildPath("tests/guest/containers/till-image.tar"); }

Command Till(const std::string& seconds) { return {"python3", "-S", "/till.py", seconds}; }

TopRows ParseTopRows(const std::string& json) {
  TopRows rows;
  nlohmann::json report;
  std::istringstream text(json);
  text >> report;  // the kubelet adds standard error after it
  for (const nlohmann::json& row : report.at("rows")) rows[row.at("name")] = row.at("total_us");
  return rows;
}

void RuntimeMachine::SetUp() {
  ASSERT_NO_FATAL_FAILURE(GuestTest::SetUp());
  ASSERT_TRUE(Exists("/run/systemd/system")) << "this test needs scripts/guest --systemd";
  OutputOf({"sh", "-ec", R"(
    mount -t overlay -o "lowerdir=$(printf '%s:' /host/cache/podman/usr $(ls -d /host/cache/others/usr))/usr" overlay /usr
    cp -r /host/cache/podman/etc/containers /etc)"});
}

void RuntimeMachine::TearDown() {
  if (GuestKernel().empty()) return;
  if (HasFailure()) puts(RunCommand({"journalctl", "--lines=60", "--output=cat"}).out.c_str());
  RunCommand(Concat({"systemctl", "stop"}, units_));
  RunCommand({"rm", "-rf", "/var/lib/profd"});
  RunCommand({"umount", "--lazy", "/usr"});
}

void RuntimeMachine::StartUnit(const std::string& name, const std::string& text) {
  WriteText("/run/systemd/system/" + name + ".service", text);
  units_.push_back(name);
  OutputOf({"systemctl", "start", name});
}

void RuntimeMachine::StartService(const std::string& name, const Command& command, const std::string& settings) {
  StartUnit(name, fmt::format("[Service]\nDelegate=yes\nExecStart={}\n{}\n", fmt::join(command, " "), settings));
}

void RuntimeMachine::StartProfd() {
  WriteText("/run/sandboxed.yaml", "limits: {cpu: off}\n");  // under emulation, the default limit lowers the rate
  StartUnit("sandboxed", OutputOf({"sed", "-e", "s|^ExecStart=.*|& --config /run/sandboxed.yaml|", "-e",
                                   "s|@PROFD_PROGRAM@|" + ProfdPath() + "|", "-e",
                                   "s/^User=.*/User=nobody/; /^Group=/d", SourcePath("systemd/profd.service.in")}));
  // The BPF code for Python is loaded when the first such program is seen, which takes seconds under emulation.
  const Child first({"python3", "-S", SourcePath("tests/guest/containers/till.py"), "999", "0.05"});
  ASSERT_TRUE(WaitUntil([] { return !Top({"--type", "wall", "--idle", "--focus", "serve_customers"}).empty(); }));
}

TopRows RuntimeMachine::Top(const Command& arguments) {
  return ParseTopRows(OutputOf(Concat({ProfctlPath(), "top", "--json", "--since", "10m"}, arguments)));
}

void RuntimeMachine::ExpectTillIn(const std::string& container, const std::string& output) {
  const int64_t truth = ParseTruth(output).at("cpu");
  EXPECT_THAT(Top({"--by", "container"}), testing::Contains(testing::Pair(container, testing::Gt(truth))));
  const Folded stacks =
      ParseFolded(OutputOf({ProfctlPath(), "dump", "--since", "10m", "--container", container, "--format", "folded"}));
  EXPECT_GT(stacks.Share([](const FoldedStack& stack) { return stack.Mentions("ring_up"); }), 0.2) << stacks;
}

}  // namespace profd::test
