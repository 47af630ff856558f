#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>
#include <string>
#include <vector>

#include "profd/base/text.h"
#include "tests/support/files.h"
#include "tests/support/process.h"

// Builds programs, and asks binutils for the truth about them.
namespace profd::test {

inline constexpr const char* kLoader = "/lib64/ld-linux-x86-64.so.2";
inline constexpr const char* kLibc = "/lib/x86_64-linux-gnu/libc.so.6";

inline std::string NestedSource(std::string_view extension) {
  return SourcePath(fmt::format("tests/workloads/binaries/nested.{}", extension));
}

inline std::string BuildNested(const std::string& path, const Command& flags = {},
                               const std::string& compiler = "gcc") {
  OutputOf(Concat({compiler, "-O2", "-o", path, NestedSource(compiler.find("++") == std::string::npos ? "c" : "cc")},
                  flags));
  return path;
}

inline uint64_t FromHex(std::string_view text) { return std::stoull(std::string(text), nullptr, 16); }

struct Instruction {
  std::string function;  // objdump's label
  uint64_t address = 0;
  uint64_t offset = 0;
  std::string bytes;
  std::string text;
};

inline std::vector<Instruction> Disassemble(const std::string& path, const Command& options = {}) {
  const std::string listing = OutputOf(Concat({"objdump", "-dF", "--insn-width=16", path}, options));
  std::vector<Instruction> code;
  std::string function;
  uint64_t distance = 0;
  for (const std::string_view line : Split(listing, '\n')) {
    if (line.ends_with("):")) {
      const size_t name = line.find('<') + 1;
      function = line.substr(name, line.rfind("> (File") - name);
      distance = FromHex(line) - FromHex(line.substr(line.rfind("0x")));
    } else if (const auto columns = Split(line, '\t'); columns.size() == 3) {
      Instruction& next = code.emplace_back(
          Instruction{function, FromHex(line), FromHex(line) - distance, "", std::string(columns[2])});
      for (const std::string_view byte : Split(columns[1], ' ')) next.bytes += static_cast<char>(FromHex(byte));
    }
  }
  return code;
}

// Without the padding that follows it.
inline std::vector<Instruction> CodeOf(const std::string& path, const std::string& symbol) {
  std::vector<Instruction> code = Disassemble(path, {"--disassemble=" + symbol});
  if (code.empty()) throw std::runtime_error(fmt::format("objdump finds no {} in {}", symbol, path));
  return code;
}

inline uint64_t OffsetOf(const std::string& path, const std::string& symbol) { return CodeOf(path, symbol)[0].offset; }

struct TrueFrame {
  std::string function;
  std::string position;  // FILE:LINE
};

// The frames at each instruction, innermost first.
inline std::vector<std::vector<TrueFrame>> Addr2line(const std::string& path, const std::vector<Instruction>& code,
                                                     const Command& options = {}) {
  std::string addresses;
  for (const Instruction& each : code) addresses += fmt::format("{:x}\n", each.address);
  const std::string output = OutputOf(Concat({"addr2line", "-afi", "-e", path}, options), {.input = addresses});
  const std::vector<std::string_view> lines = Split(output, '\n');
  std::vector<std::vector<TrueFrame>> stacks;
  for (size_t i = 0; i < lines.size(); ++i) {
    if (lines[i].starts_with("0x")) {
      stacks.emplace_back();
    } else {
      stacks.back().push_back({std::string(lines[i]), std::string(lines[i + 1].substr(0, lines[i + 1].find(" (")))});
      ++i;
    }
  }
  return stacks;
}

inline std::string BuildIdOf(const std::string& path) {
  const std::string notes = OutputOf({"readelf", "-n", path});
  const size_t start = notes.find("Build ID: ") + std::string_view("Build ID: ").size();
  return notes.substr(start, notes.find('\n', start) - start);
}

// Moves the symbols and DWARF of `path` to `debug_path`.
inline void SplitDebugFile(const std::string& path, const std::string& debug_path) {
  OutputOf({"mkdir", "-p", debug_path.substr(0, debug_path.rfind('/'))});
  OutputOf({"objcopy", "--only-keep-debug", path, debug_path});
  OutputOf({"strip", path});
}

inline std::string PathByBuildId(const std::string& directory, const std::string& path) {
  const std::string id = BuildIdOf(path);
  return fmt::format("{}/.build-id/{}/{}.debug", directory, id.substr(0, 2), id.substr(2));
}

}  // namespace profd::test
