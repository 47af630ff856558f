#include <gtest/gtest.h>
#include <re2/re2.h>

#include <algorithm>
#include <filesystem>
#include <initializer_list>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "profd/base/text.h"
#include "tests/support/files.h"

namespace profd::test {
namespace {

struct Include {
  std::string file;    // relative to the checkout
  std::string header;  // as written
};

void AddIncludesOf(const std::string& file, std::vector<Include>& includes) {
  const std::string text = ReadText(SourcePath(file));
  for (const std::string_view line : Split(text, '\n')) {
    if (!line.starts_with("#include ")) continue;
    const size_t start = line.find_first_of("<\"") + 1;
    includes.push_back({file, std::string(line.substr(start, line.find_first_of(">\"", start) - start))});
  }
}

std::vector<std::string> SourcesUnder(std::initializer_list<std::string_view> folders) {
  std::vector<std::string> files;
  const std::string root = SourcePath("");
  for (const std::string_view folder : folders) {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(SourcePath(folder))) {
      const std::string file = entry.path().string().substr(root.size());
      if (file.ends_with(".h") || file.ends_with(".cc") || file.ends_with(".c")) files.push_back(file);
    }
  }
  return files;
}

std::vector<Include> IncludesUnder(std::initializer_list<std::string_view> folders) {
  std::vector<Include> includes;
  for (const std::string& file : SourcesUnder(folders)) AddIncludesOf(file, includes);
  return includes;
}

bool StartsWithAny(std::string_view text, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return text.starts_with(prefix); });
}

void ExpectNoInclude(std::string_view folder, std::initializer_list<std::string_view> forbidden) {
  for (const auto& [file, header] : IncludesUnder({folder})) {
    EXPECT_FALSE(StartsWithAny(header, forbidden)) << file << " includes " << header;
  }
}

// "daemon/unwind" for a file in it. A library's sources and its public headers are one component, as are a
// runtime and its parts for each CPU.
std::string ComponentOf(std::string_view path) {
  if (path.starts_with("include/")) path.remove_prefix(path.find('/') + 1);
  const std::vector<std::string_view> parts = Split(path, '/');
  if (parts.size() < 3) return {};
  if (parts[0] == "profd") return "lib/" + std::string(parts[1]);
  const std::string_view folder = path.substr(0, path.rfind('/'));
  return std::string(parts[1] == "runtime" ? folder.substr(0, folder.find("/arch")) : folder);
}

using Dependencies = std::map<std::string, std::set<std::string>>;

// Removes components that depend on nothing that is left, until only cycles and their users remain.
Dependencies WithoutAcyclicPart(Dependencies graph) {
  const auto is_leaf = [&](const auto& node) {
    return std::ranges::none_of(node.second, [&](const std::string& used) { return graph.contains(used); });
  };
  for (auto leaf = graph.begin(); (leaf = std::ranges::find_if(graph, is_leaf)) != graph.end();) graph.erase(leaf);
  return graph;
}

TEST(Layering, TheLibrariesKnowNeitherProgramNorBpf) {
  for (const std::string_view folder : {"lib", "include"}) {
    ExpectNoInclude(folder, {"daemon/", "cli/", "bpf/", "tests/", "../"});
  }
}

TEST(Layering, TheDaemonAndTheClientDoNotKnowEachOther) {
  ExpectNoInclude("daemon", {"cli/", "tests/", "../"});
  ExpectNoInclude("cli", {"daemon/", "bpf/", "tests/", "../"});
}

TEST(Layering, OnlyTheSamplerAndTheProbesUseLibbpf) {
  for (const auto& [file, header] : IncludesUnder({"daemon"})) {
    if (!header.starts_with("bpf/")) continue;
    EXPECT_TRUE(StartsWithAny(file, {"daemon/sampler/", "daemon/func/"})) << file << " includes " << header;
  }
}

TEST(Layering, OnlyTheirFoldersAndTheRegistriesNameTheRuntimes) {
  const RE2 name(
      R"(\bGo\b|[a-z_]Go[A-Z(]|\bGo(?:Table|Func)|\bgo_|_go\b|::go\b|(?i:goroutine|pclntab|perf.?map|python_|::python|kAbiPython))");
  for (const std::string& file : SourcesUnder({"bpf", "include", "lib", "daemon", "cli"})) {
    if (StartsWithAny(
            file, {"daemon/runtime/", "bpf/runtime/", "include/profd/abi/runtime/", "daemon/reader/runtime_tables.h"}))
      continue;
    if (file.find("/wait_sites.") != std::string::npos || file == "lib/query/waits.cc") continue;
    const std::string text = ReadText(SourcePath(file));
    for (const std::string_view line : Split(text, '\n')) {
      if (line.starts_with("#include \"runtime/") || line.find("LetGo") != std::string_view::npos) continue;
      EXPECT_FALSE(RE2::PartialMatch(std::string(line), name)) << file << ": " << line;
    }
  }
}

TEST(Layering, OnlyTheSandboxedReaderParsesARuntimesTables) {
  for (const auto& [file, header] : IncludesUnder({"daemon"})) {
    if (!header.starts_with("daemon/runtime/") || header.find("/tables/") == std::string::npos) continue;
    EXPECT_TRUE(file == "daemon/reader/runtime_tables.h" || ComponentOf(file) == ComponentOf(header)) << file;
  }
}

TEST(Layering, NoFoldersIncludeEachOtherInACircle) {
  Dependencies graph;
  for (const auto& [file, header] : IncludesUnder({"include", "lib", "daemon", "cli"})) {
    const std::string user = ComponentOf(file);
    const std::string used = ComponentOf(header);
    if (!user.empty() && user != used && StartsWithAny(used, {"lib/", "daemon/", "cli/"})) graph[user].insert(used);
  }
  ASSERT_TRUE(graph["lib/profile"].contains("lib/base"));
  EXPECT_EQ(WithoutAcyclicPart(graph), Dependencies());
}

}  // namespace
}  // namespace profd::test
