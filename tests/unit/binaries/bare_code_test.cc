#include <fmt/ranges.h>

#include "tests/unit/binaries/namer.h"

namespace profd::test {
namespace {

using testing::Each;

// Code with no unwind tables.
class BareFiles : public testing::Test {
 protected:
  std::string Build(const std::string& name, std::string_view source, const Command& flags) const {
    std::string path = dir_.Path(name + ".out");
    OutputOf(Concat({"gcc", "-fno-asynchronous-unwind-tables", "-o", path, dir_.Write(name, source)}, flags));
    return path;
  }
  symbols::BinaryId OpenStripped(const std::string& path) {
    OutputOf({"strip", "-o", dir_.Path("stripped"), path});
    return namer_.Open(dir_.Path("stripped"));
  }

  TempDir dir_;
  Namer namer_;
};

TEST_F(BareFiles, AFunctionThatIsOnlyTailCalledBorrowsNoName) {
  const std::string library = Build("library.c", R"(
      static volatile long sink;
      #define ENGINE(name) __attribute__((noipa)) static void name(long n) { while (n--) sink += n; }
      ENGINE(before)
      void encrypt(long n) { before(n + 1); }
      void decrypt(long n) { before(n + 2); }
      static void after(long n);
      void wipe(long n) { after(n + 3); }
      ENGINE(after))",
                                    {"-O2", "-shared", "-fPIC", "-fno-toplevel-reorder"});
  const symbols::BinaryId binary = OpenStripped(library);
  for (const char* engine : {"before", "after"}) {
    const std::vector<Instruction> code = CodeOf(library, engine);
    for (const Instruction& each : {code.front(), code.back()}) {
      EXPECT_EQ(namer_.At(binary, each.offset), Unnamed("stripped", code.front().offset)) << engine;
      EXPECT_NE(namer_.Rule(binary, each.offset), nullptr) << engine;
    }
  }
  EXPECT_THAT(namer_.At(binary, CodeOf(library, "wipe")), Each("wipe"));
}

TEST_F(BareFiles, ASymbolWithNoSizeNamesItsOwnCodeOnly) {
  const std::string library = Build("library.s", R"(
      engine: ret
      .globl sizeless
      .type sizeless, @function
      sizeless: dec %rdi
      jnz sizeless
      jmp engine
      )",
                                    {"-shared", "-nostdlib"});
  const symbols::BinaryId binary = OpenStripped(library);
  const uint64_t engine = OffsetOf(library, "engine");
  EXPECT_THAT(namer_.At(binary, CodeOf(library, "sizeless")), Each("sizeless"));
  EXPECT_EQ(namer_.At(binary, engine), Unnamed("stripped", engine));
}

TEST_F(BareFiles, EveryCaseOfASwitchHasARule) {
  constexpr std::string_view kSource = R"(
      volatile long sink;
      #define CASE(k) case k: sink = sink * (k + 3) + n; sink = k; break;
      void choose(int k, long n) { switch (k) { CASE(0) CASE(1) CASE(2) CASE(3) CASE(4) CASE(5) CASE(6) } }
      int main(void) {})";
  for (const Command& flags :
       std::vector<Command>{{"-O2"}, {"-O2", "-fno-pie", "-no-pie"}, {"-O0", "-fno-pie", "-no-pie"}}) {
    const std::string program = Build(fmt::format("{}.c", fmt::join(flags, "")), kSource, flags);
    const symbols::BinaryId binary = namer_.Open(program);
    for (const Instruction& each : CodeOf(program, "choose")) {
      if (each.text.find("nop") != std::string::npos || each.text.starts_with("xchg")) continue;
      ASSERT_NE(namer_.Rule(binary, each.offset), nullptr) << program << ": " << each.text;
    }
  }
}

TEST_F(BareFiles, ATableThatIsShorterThanItSeemsCostsNoOtherRule) {
  const std::string program = Build("program.s", R"(
      .globl _start
      _start: hlt
      .type choose, @function
      choose: cmp $1, %esi
      jmp *table(, %rdi, 8)
      1: ret
      2: pop %rbx
      ret
      .section .rodata
      table: .quad 1b, 2b
      )",
                                    {"-static", "-nostdlib"});
  EXPECT_NE(namer_.Rule(namer_.Open(program), OffsetOf(program, "choose")), nullptr);
}

}  // namespace
}  // namespace profd::test
