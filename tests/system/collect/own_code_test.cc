#include <fmt/format.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include "daemon/sampler/sampler.h"
#include "profd/base/file.h"
#include "tests/support/requirements.h"

namespace profd::test {
namespace {

// Writes what has been loaded as kallsyms lists it.
class LoadedCode : public sampler::RecordSink {
 public:
  void OnStack(const sampler::StackRecord& /*record*/) override {}
  void OnTotals(const AbiTotals& /*totals*/) override {}
  void OnCgroup(uint64_t /*id*/, std::string_view /*path*/) override {}
  void OnProcessEvent(const process::ProcessEvent& /*event*/) override {}
  void OnKernelCode(const kernel::KernelCodeEvent& event) override {
    if (event.loaded) {
      lines[event.address] = fmt::format("{:x} t {}", event.address, event.name);
    } else {
      lines.erase(event.address);
    }
  }

  std::map<uint64_t, std::string> lines;
};

TEST(OwnCode, TheSamplersProgramsAreKnownWithoutReadingKallsyms) {
  PROFD_REQUIRE_BPF();
  Dictionary names;
  const auto kernel = kernel::KernelStacks::Create("/proc/kallsyms", names);
  LoadedCode loaded;
  const auto sampler = sampler::Sampler::Start({.scope = {.pid = getpid()}}, *kernel, 0, loaded);
  ASSERT_TRUE(sampler) << sampler.error().message;
  (*sampler)->Drain();

  const std::string kallsyms = ReadFile("/proc/kallsyms").value();
  EXPECT_THAT(loaded.lines, testing::Contains(testing::Pair(testing::_, testing::EndsWith("_on_fork"))));
  for (const auto& [address, line] : loaded.lines) EXPECT_NE(kallsyms.find(line), std::string::npos) << line;
}

}  // namespace
}  // namespace profd::test
