#include "daemon/config/config.h"

#include <gmock/gmock.h>

#include "daemon/config/settings.h"
#include "profd/base/text.h"
#include "tests/support/files.h"
#include "tests/support/process.h"

namespace profd::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

Result<> AcceptAnySampler(const sampler::SamplerOptions&) { return {}; }

class ConfigTest : public testing::Test {
 protected:
  Result<config::Config> Load(std::string_view text) {
    return config::LoadConfig(dir_.Write("profd.yaml", text), AcceptAnySampler);
  }
  std::string Problem(std::string_view text) {
    const Result<config::Config> config = Load(text);
    return config ? "no problem" : config.error().message;
  }

  void WriteToken(std::string_view text, int mode = 0600) {
    std::filesystem::permissions(dir_.Write("token", text), std::filesystem::perms(mode));
  }

  TempDir dir_;
};

TEST_F(ConfigTest, TheShippedFileAndAnEmptyOneGiveTheDefaults) {
  for (const std::string& text : {ReadText(SourcePath("config/profd.yaml")), std::string(), std::string("# none\n")}) {
    ASSERT_EQ(Problem(text), "no problem");
    EXPECT_TRUE(*Load(text) == config::DefaultConfig());
  }
}

TEST_F(ConfigTest, TheShippedFileExplainsEveryKey) {
  std::vector<std::string> explained;
  std::string section;
  std::string_view previous;
  const std::string text = ReadText(SourcePath("config/profd.yaml"));
  for (const std::string_view line : Split(text, '\n')) {
    const std::string_view words = line.substr(line.find_first_not_of(' '));
    const std::string key(words.substr(0, words.find(':')));
    if (!line.starts_with(' ')) section = key + ".";
    if (previous.starts_with('#')) explained.push_back(line.starts_with(' ') ? section + key : key);
    previous = words;
  }
  for (const config::Setting& setting : config::Settings()) EXPECT_THAT(explained, testing::Contains(setting.key));
}

TEST_F(ConfigTest, ValuesReachTheirSettings) {
  WriteToken("\xEF\xBB\xBFsixteen-or-more!\r\n");
  const Result<config::Config> config = Load(R"(
state_dir: state/
sampling: {frequency: 99}
scope:
  cgroups:
    - system.slice/
    - /sys/fs/cgroup/user.slice
limits: {memory: 1GiB, cpu: 20%}
http: {listen: "[::1]:9000", token_file: token}
history: {max_size: 10MB, max_age: 36h}
push: {url: "https://example.org/", protocol: otlp, labels: {namespace: eu, cloud.region: eu}}
)");
  ASSERT_TRUE(config) << config.error().message;
  EXPECT_EQ(config->state_dir, dir_.Path("state"));
  EXPECT_EQ(config->collector.sampler.frequency, 99);
  EXPECT_THAT(config->collector.sampler.scope.cgroups, ElementsAre("/system.slice", "/user.slice"));
  EXPECT_EQ(config->collector.memory_limit, 1024 * kMiB);
  EXPECT_DOUBLE_EQ(config->collector.cpu_limit, 0.2);
  EXPECT_EQ(config->listen, (TcpAddress{"::1", 9000}));
  EXPECT_EQ(config->token, "sixteen-or-more!");
  EXPECT_EQ(config->history_max_size, 10'000'000);
  EXPECT_EQ(config->history_max_age, 36h);
  EXPECT_EQ(config->push.url, "https://example.org");
  EXPECT_THAT(config->push.labels, ElementsAre(testing::Pair("cloud.region", "eu"), testing::Pair("namespace", "eu")));
  EXPECT_EQ(config->push.protocol, push::Protocol::kOtlp);
  EXPECT_EQ(Load("http: {listen: off}")->listen, std::nullopt);
}

TEST_F(ConfigTest, LineEndsAndEncodingsMakeNoDifference) {
  const config::Config plain = *Load("sampling:\n  frequency: 99\nscope:\n  cgroups: [/a]\n");
  const std::string crlf = "sampling:\r\n  frequency: 99\r\nscope:\r\n  cgroups: [/a]\r\n";
  std::string utf16 = "\xFF\xFE";
  for (const char letter : crlf) utf16 += {letter, '\0'};
  for (const std::string& text :
       {crlf, "\xEF\xBB\xBF" + crlf, utf16, std::string("# note\rsampling: {frequency: 99}\rscope: {cgroups: /a}\r")}) {
    ASSERT_EQ(Problem(text), "no problem");
    EXPECT_TRUE(*Load(text) == plain);
  }
}

TEST_F(ConfigTest, AMistakeGivesTheFileTheLineAndWhatWasExpected) {
  struct Mistake {
    std::string text;
    int line;
    std::string expected;
  };
  for (const auto& [text, line, expected] : std::initializer_list<Mistake>{
           {"\nsampling:\n  frequncy: 9", 3, "unknown key 'sampling.frequncy': expected one of frequency,"},
           {"scope:\ncgroups: [/a]", 2, "if you meant scope.cgroups, check the indentation"},
           {"sampling:\n  frequency: fast", 2, "expected a whole number from 1"},
           {"sampling:\n  frequency: [1, 2]", 2, "expected a single value"},
           {"sampling:\n  frequency:49", 1, "with a space after the colon"},
           {"sampling:\n\tfrequency: 49", 2, "indent with spaces"},
           {"state_dir:\u00A0/a\nsampling:\n  nmi: no", 2, "no-break spaces"},
           {"sampling: {nmi: maybe}", 1, "expected true or false"},
           {"history:\n  max_size: 256", 2, "expected at least 1"},
           {"history:\n  max_age: 7", 2, "history.max_age"},
           {"history:\n  max_age: 1d\nhistory:\n  max_age: 2d", 4, "already set on line 2"},
           {"```yaml\nsampling: {}\n```", 1, "remove the lines of ```"},
           {"sampling:\n  frequency:\u00A099", 1, "no-break spaces"},
           {"http:\n  listen: 14099", 2, "expected an IP address and port"},
           {"http:\n  token_file: absent", 2, "No such file"},
           {"scope:\n  cgroups: /a, /b", 2, "expected cgroup paths such as"},
           {"limits:\n  memory: 1MiB", 2, "expected at least 64"},
           {"state_dir: ~/profd", 1, "expected a full path"},
           {"push:\n  url: example.org", 2, "starts with http:// or https://"},
           {"push:\n  labels: {service_name: x}", 2, "profd sets the label"},
           {"push:\n  labels: {region: eu, region: us}", 2, "'region' is given twice"},
           {"push:\n  protocol: grpc", 2, "otlp"},
           {"socket: [", 1, "invalid YAML"},
           {",", 1, "stray comma"},
           {"# as in JSON\n{socket: a},\n", 2, "stray comma"},
       }) {
    EXPECT_THAT(Problem(text),
                AllOf(testing::StartsWith(fmt::format("{}:{}: ", dir_.Path("profd.yaml"), line)), HasSubstr(expected)))
        << text;
  }
}

TEST_F(ConfigTest, NoMessageRepeatsASecret) {
  WriteToken("hunter2 and more");
  EXPECT_THAT(Problem("http: {token_file: token}"), AllOf(HasSubstr("one line"), Not(HasSubstr("hunter2"))));
  EXPECT_THAT(Problem("push: {url: 'https://me:hunter2@example.org'}"),
              AllOf(HasSubstr("without a user name or password"), Not(HasSubstr("hunter2"))));
}

TEST_F(ConfigTest, ATokenThatIsOpenToAllOrShortIsRefusedWithACommandThatMendsIt) {
  const auto follow_advice = [&](const char* cause) {
    const std::string problem = Problem("http: {token_file: token}");
    ASSERT_THAT(problem, HasSubstr(cause));
    OutputOf({"sh", "-c", QuotedCommand(problem)});
  };
  WriteToken("hunter2", 0644);
  EXPECT_THAT(Problem("push: {token_file: token}"), HasSubstr("every user may read"));
  follow_advice("every user may read");
  // The server chooses the push's password.
  EXPECT_EQ(Problem("push: {token_file: token}"), "no problem");
  follow_advice("can be guessed");
  EXPECT_EQ(Load("http: {token_file: token}").value().token.size(), 64);
  EXPECT_EQ(std::filesystem::status(dir_.Path("token")).permissions(), std::filesystem::perms(0640));
}

TEST_F(ConfigTest, AnEmptyTokenFileAndAHugeFileAreRefused) {
  WriteToken("\n");
  EXPECT_THAT(Problem("http: {token_file: token}"), HasSubstr("one line"));
  EXPECT_THAT(Problem(std::string(kMiB, '#')), HasSubstr("larger than the limit"));
}

TEST(DefaultLimits, GrowWithTheMachineAndStayUnderTheUnitsLimit) {
  constexpr size_t kGiB = 1024 * kMiB;
  const auto limits = [](int cpus, size_t memory) { return config::DefaultConfig({cpus, memory}).collector; };
  EXPECT_EQ(limits(2, kGiB).memory_limit, 64 * kMiB);
  EXPECT_EQ(limits(64, 256 * kGiB).memory_limit, 304 * kMiB);
  EXPECT_EQ(limits(64, 5 * kGiB).memory_limit, 5 * kGiB / 50);
  EXPECT_EQ(limits(512, 4096 * kGiB).memory_limit, 768 * kMiB);
  EXPECT_DOUBLE_EQ(limits(2, kGiB).cpu_limit, 0.05);
  EXPECT_DOUBLE_EQ(limits(200, kGiB).cpu_limit, 1);
}

}  // namespace
}  // namespace profd::test
