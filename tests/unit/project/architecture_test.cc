#include <gtest/gtest.h>
#include <re2/re2.h>

#include <filesystem>

#include "tests/support/files.h"

namespace profd::test {
namespace {

TEST(Layering, OnlyTheArchFoldersNameACpu) {
  const RE2 names_a_cpu(
      R"(((?i:x86|amd64|zydis|endbr|arm64|aarch64)|\bx(?:29|30)\b|\bel[01][th]?_|(?:^|[^0])x64|ia32|\b[fg]sbase\b|\b(?:r[a-d]x|r[sd]i|r[bsi]p|r8|r9|r1[0-5]|orig_r?ax|int3)\b|)"
      R"(\bREG_R|\b(?:regs|ctx)->(?:[a-d]x|[sd]i|[bsi]p|cs)\b|sysvec|asm_exc_|asm_common_|entry_SYS|\basm\())");
  const std::string root = SourcePath("");
  int in_arch = 0;
  for (const char* folder : {"bpf", "cli", "cmake", "daemon", "include", "lib"}) {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(SourcePath(folder))) {
      const std::string file = entry.path().string().substr(root.size());
      std::string word;
      if (!entry.is_regular_file() || !RE2::PartialMatch(ReadText(entry.path()), names_a_cpu, &word)) continue;
      if (file.find("/arch/") == std::string::npos) ADD_FAILURE() << file << " has " << word;
      ++in_arch;
    }
  }
  EXPECT_GT(in_arch, 5);
}

}  // namespace
}  // namespace profd::test
