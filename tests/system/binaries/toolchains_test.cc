#include "daemon/reader/elf/short_name.h"
#include "daemon/symbols/find_functions.h"
#include "tests/support/requirements.h"
#include "tests/unit/binaries/namer.h"

namespace profd::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// As Namer::Text gives it.
std::string TrueText(const std::vector<TrueFrame>& frames, bool lines) {
  std::string text;
  for (const TrueFrame& frame : frames) {
    text += (text.empty() ? "" : " ") + elf::ShortName(frame.function);
    const std::string position = frame.position.substr(frame.position.rfind('/') + 1);
    if (lines && !position.ends_with(":?") && !position.ends_with(":0")) text += "@" + position;
  }
  return text;
}

// `truth` is `program` before it was stripped, compressed or whatever.
void ExpectFramesOfAddr2line(const std::string& program, const std::string& truth,
                             symbols::BinaryOptions options = {}) {
  const std::vector<Instruction> code = CodeOf(truth, "hidden");
  const auto expected = Addr2line(truth, code);
  ASSERT_TRUE(std::ranges::any_of(expected, [](const auto& frames) { return frames.size() == 3; }));
  for (const bool lines : {false, true}) {
    options.lines = lines;
    Namer namer(options);
    const std::vector<std::string> stacks = namer.At(namer.Open(program), code);
    for (size_t i = 0; i < code.size(); ++i) EXPECT_EQ(stacks[i], TrueText(expected[i], lines)) << code[i].text;
  }
}

TEST(Dwarf, FramesAndLinesAreThoseOfAddr2line) {
  const TempDir dir;
  const std::vector<Command> builds = {
      {"gcc", "-gdwarf-5"},
      {"gcc", "-gdwarf-4", "-no-pie", "-fuse-ld=gold"},
      {"gcc", "-g", "-gz", "-static"},
      {"gcc", "-g", "-gz=zlib-gnu"},
      {"gcc", "-gdwarf-4", "-flto"},
      {"gcc", "-g", "-fuse-ld=mold", "-ffunction-sections", "-Wl,--gc-sections"},
      {Clang(), "-gdwarf-4", "-fuse-ld=lld"},
      {"musl-gcc", "-g"},
  };
  for (const Command& build : builds) {
    SCOPED_TRACE(testing::PrintToString(build));
    const std::string program = BuildNested(dir.Path("program"), Command(build.begin() + 1, build.end()), build[0]);
    ExpectFramesOfAddr2line(program, program);
  }
}

// This addr2line cannot read clang's DWARF 5, but the code is the same with either version.
TEST(Dwarf, ClangsVersion5GivesWhatItsVersion4Does) {
  const TempDir dir;
  ExpectFramesOfAddr2line(BuildNested(dir.Path("new"), {"-gdwarf-5"}, Clang()),
                          BuildNested(dir.Path("old"), {"-gdwarf-4"}, Clang()));
}

TEST(Dwarf, WhatDwzMovedToASharedFileIsFound) {
  const TempDir dir;
  const std::string truth = BuildNested(dir.Path("truth"), {"-g"});
  const std::string program = dir.Write("program", ReadText(truth));
  const std::string twin = dir.Write("twin", ReadText(truth));
  OutputOf({"dwz", "-m", dir.Path("shared.debug"), "-M", "/usr/lib/debug/shared.debug", program, twin});
  ExpectFramesOfAddr2line(program, truth, {.debug_directories = {dir.path()}});
}

TEST(Dwarf, TheCLibraryIsNamedThroughItsDebugPackage) {
  PROFD_REQUIRE(Exists(PathByBuildId("/usr/lib/debug", kLibc)), "libc6-dbg is not installed");
  std::vector<Instruction> code;
  const std::string symbols = OutputOf({"nm", "--print-size", PathByBuildId("/usr/lib/debug", kLibc)});
  for (const std::string_view line : Split(symbols, '\n')) {
    if (!line.ends_with(" _int_malloc") && !line.ends_with(" __libc_malloc") && !line.ends_with(" getaddrinfo"))
      continue;
    const uint64_t start = FromHex(line);
    const Command range = {fmt::format("--start-address={}", start),
                           fmt::format("--stop-address={}", start + FromHex(Split(line, ' ')[1]))};
    std::ranges::copy(Disassemble(kLibc, range), std::back_inserter(code));
  }
  const auto expected = Addr2line(kLibc, code);
  Namer namer;
  const std::vector<std::string> stacks = namer.At(namer.Open(kLibc), code);
  int inlined = 0;
  for (size_t i = 0; i < code.size(); ++i) {
    // The outermost function has aliases, and addr2line picks another.
    const auto inner = [](const std::string& text) { return text.substr(0, text.rfind(' ') + 1); };
    ASSERT_EQ(inner(stacks[i]), inner(TrueText(expected[i], false))) << std::hex << code[i].address;
    ASSERT_THAT(stacks[i], testing::Not(HasSubstr("+0x")));
    inlined += expected[i].size() > 1 ? 1 : 0;
  }
  EXPECT_GT(inlined, 500);
  namer.Turn();
  EXPECT_LT(namer->Usage().memory_bytes, 5U << 20) << "its DWARF should not stay in memory";
}

TEST(Symbols, PltStubsAreNamedAfterTheirTargets) {
  const TempDir dir;
  for (const Command& flags : std::vector<Command>{{},
                                                   {"-Wl,-z,now"},
                                                   {"-fcf-protection", "-Wl,-z,ibtplt"},
                                                   {"-fuse-ld=gold"},
                                                   {"-fuse-ld=lld"},
                                                   {"-fuse-ld=mold"}}) {
    SCOPED_TRACE(testing::PrintToString(flags));
    const std::string program = BuildNested(dir.Path("program"), flags);
    Namer namer;
    const symbols::BinaryId binary = namer.Open(program);
    // objdump cannot name every linker's stubs, but the source shows that this call is of clock.
    const std::vector<Instruction> code = CodeOf(program, "exported");
    const auto call = std::ranges::find_if(code, [](const Instruction& each) {
      return each.text.starts_with("call") && each.text.find("<hidden>") == std::string::npos;
    });
    ASSERT_NE(call, code.end());
    const uint64_t stub = FromHex(call->text.substr(call->text.rfind("0x")));
    EXPECT_EQ(namer.At(binary, stub), "clock@plt");
    ASSERT_NE(namer.Rule(binary, stub), nullptr);
  }
}

TEST(Languages, CppNamesAreQualifiedAndShort) {
  const TempDir dir;
  for (const std::string& compiler : Command{"g++", Clang("clang++")}) {
    const std::string program = BuildNested(dir.Path("program"), {"-g"}, compiler);
    std::vector<Instruction> code = Disassemble(program);
    std::erase_if(code, [](const Instruction& each) { return each.function.find("Fill") == std::string::npos; });
    Namer namer;
    EXPECT_THAT(namer.At(namer.Open(program), code),
                Contains("shop::(anonymous namespace)::Weigh shop::Basket<long>::operator+= shop::Basket<long>::Fill"))
        << compiler;
  }
}

TEST(Languages, InlinedLambdasAreToldApart) {
  const TempDir dir;
  const std::string source = dir.Write("lambdas.cc", R"(volatile long sink;
struct Shop { void Open(); };
void Shop::Open() {
  auto add = [] { sink = sink + 1; }; auto flip = [] { sink = sink ^ 2; };
  struct { void Clear() { sink = 0; } } unnamed;
  add(); flip(); unnamed.Clear();
})");
  OutputOf({"g++", "-O2", "-g", "-shared", "-fPIC", "-o", dir.Path("library"), source});
  Namer namer;
  const auto stacks = namer.At(namer.Open(dir.Path("library")), CodeOf(dir.Path("library"), "_ZN4Shop4OpenEv"));
  EXPECT_THAT(stacks, testing::IsSupersetOf({"Shop::Open::{lambda at 4:15}::operator() Shop::Open",
                                             "Shop::Open::{lambda at 4:52}::operator() Shop::Open",
                                             "Shop::Open::{unnamed type at 5:10}::Clear Shop::Open"}));
}

TEST(Languages, RustNamesAreDemangledInBothSchemes) {
  const TempDir dir;
  const std::string program = dir.Path("nested");
  for (const Command& flags : std::vector<Command>{{}, {"-Csymbol-mangling-version=v0"}}) {
    OutputOf(Concat({"/usr/bin/rustc", "-O", "-g", "-o", program, NestedSource("rs")}, flags));
    const std::string symbols = OutputOf({"nm", "-j", program});
    const auto lines = Split(symbols, '\n');
    const auto method = std::ranges::find_if(lines, [](auto line) { return line.find("5weigh") != std::string::npos; });
    ASSERT_NE(method, lines.end());
    Namer namer;
    EXPECT_THAT(namer.At(namer.Open(program), CodeOf(program, std::string(*method))),
                Contains(testing::EndsWith("nested::innermost <nested::Basket as nested::Weigh>::weigh")));
  }
}

std::string GoCache() {
  static const TempDir kCache;
  return kCache.path();
}

TEST(Languages, StrippedGoHasTheFramesAndLinesThatItsDwarfWould) {
  const TempDir dir;
  for (const char* mode : {"-buildmode=exe", "-buildmode=pie"}) {
    SCOPED_TRACE(mode);
    const std::string truth = dir.Path("truth");
    OutputOf({"/usr/bin/go", "build", mode, "-o", truth, NestedSource("go")}, {.env = {"GOCACHE=" + GoCache()}});
    OutputOf({"strip", "-o", dir.Path("program"), truth});
    const std::vector<Instruction> code = CodeOf(truth, "main.outer");
    const auto expected = Addr2line(truth, code);
    Namer namer({.lines = true});
    const std::vector<std::string> stacks = namer.At(namer.Open(dir.Path("program")), code);
    EXPECT_THAT(stacks, Contains("main.(*basket).weigh@nested.go:8 main.middle@nested.go:10 main.outer@nested.go:15"));
    // For Go, addr2line gives the innermost frame the name of the outermost.
    const auto rest = [](const std::string& text) { return text.substr(text.find('@')); };
    for (size_t i = 0; i < code.size(); ++i)
      EXPECT_EQ(rest(stacks[i]), rest(TrueText(expected[i], true))) << code[i].text;

    EXPECT_THAT(symbols::FunctionFinder("main.middle").InlinedInto({.path = dir.Path("program")}),
                ElementsAre("main.outer"));
  }
}

// Go 1.27 moved the field that leads to the trees of inlined calls, and changed no version number.
TEST(Languages, GoHasItsInlinedFramesWhereverItsTablesMoveOrSaysThatItHasNot) {
  const TempDir dir;
  const std::string built = dir.Path("built");
  OutputOf({"/usr/bin/go", "build", "-o", built, NestedSource("go")}, {.env = {"GOCACHE=" + GoCache()}});
  const std::vector<Instruction> code = CodeOf(built, "main.outer");
  const std::string symbols = OutputOf({"nm", built});
  const auto address_of = [&](const std::string& name) {
    return FromHex(symbols.substr(symbols.rfind('\n', symbols.find(" " + name + "\n")) + 1));
  };
  const auto word = [](uint64_t value) { return std::string(reinterpret_cast<const char*>(&value), sizeof(value)); };
  const std::string bytes = ReadText(built);
  constexpr size_t kHeaders = 4096;  // those of its section hold the same address
  const size_t module = bytes.find(word(address_of("runtime.pclntab")), kHeaders);
  const std::string trees =
      word(address_of(symbols.find(" go.func.*\n") != std::string::npos ? "go.func.*" : "go:func.*"));
  const size_t field = bytes.find(trees, module);
  ASSERT_LT(field - module, 64 * trees.size());

  std::string changed = std::string(bytes).replace(field, trees.size(), word(0));
  Namer namer;
  const symbols::BinaryId unknown = namer.Open(dir.Write("unknown", changed));
  EXPECT_THAT(namer.At(unknown, code), Contains("[inlined function] main.outer"));
  EXPECT_EQ(namer->Report(unknown).fix, "upgrade profd");
  const symbols::BinaryId moved =
      namer.Open(dir.Write("moved", changed.replace(module + 43 * trees.size(), trees.size(), trees)));
  EXPECT_THAT(namer.At(moved, code), Contains("main.(*basket).weigh main.middle main.outer"));
}

TEST(KernelDebugFiles, AnImageAndAnUnlinkedModuleGiveTheFramesOfAddr2line) {
  const TempDir dir;
  const std::string other = BuildNested(dir.Path("other"), {"-g", "-Dmiddle=wrong"});
  for (const Command& flags : std::vector<Command>{{"-g"}, {"-g", "-r", "-nostdlib", "-Wl,--build-id"}}) {
    const std::string file = BuildNested(dir.Path("file"), flags);
    const std::vector<Instruction> code = CodeOf(file, "hidden");
    const auto expected = Addr2line(file, code, flags.size() > 1 ? Command{"-j", ".text"} : Command{});
    Namer namer({.lines = true});
    const symbols::BinaryId binary = namer->OpenKernelDebugFile({dir.Path("absent"), other, file}, BuildIdOf(file));
    const auto at = [&](std::string_view symbol, uint64_t offset) {
      return namer.Text(namer.Await([&] { return namer->KernelFramesAt(binary, "module", symbol, offset); }));
    };
    for (size_t i = 0; i < code.size(); ++i) {
      EXPECT_EQ(at("hidden", code[i].address - code[0].address), TrueText(expected[i], true));
    }
    EXPECT_EQ(at("hidden", 4096), "");
    EXPECT_EQ(at("no_such_function", 0), "");
  }
}

TEST(FindFunctions, GivesProbePointsInlinedCallsAndNearNames) {
  const TempDir dir;
  const std::string program = BuildNested(dir.Path("program"), {"-g"}, "g++");
  const auto find = [&](std::string_view glob) {
    return symbols::FunctionFinder(glob).Find({.path = program}).value();
  };
  const elf::FunctionMatches checkout = find("shop::Check*");
  ASSERT_EQ(checkout.functions.size(), 1U);
  const elf::ProbePlan& plan = checkout.functions[0].plans.at(0);
  EXPECT_EQ(plan.points.at(0).file_offset, OffsetOf(program, "_ZN4shop8CheckoutEl"));
  // The jump to the cold part is no way out.
  EXPECT_FALSE(plan.has_other_exits);
  EXPECT_EQ(std::ranges::count(plan.points, elf::InstructionClass::kReturn, &elf::ProbePoint::kind),
            std::ranges::count(CodeOf(program, "_ZN4shop8CheckoutEl"), "\xc3", &Instruction::bytes));

  EXPECT_THAT(find("*::Weigh").functions, IsEmpty());
  EXPECT_THAT(symbols::FunctionFinder("*::Weigh").InlinedInto({.path = program}), ElementsAre(HasSubstr("Fill")));
  EXPECT_THAT(find("shop::Chekout").near_matches, Contains("shop::Checkout"));

  symbols::FunctionFinder finder("strlen");
  EXPECT_THAT(finder.Find({.path = dir.Path("absent")}).error().message, HasSubstr("No such file"));
  EXPECT_TRUE(finder.Find({.path = kLibc}).value().functions.at(0).indirect);
}

}  // namespace
}  // namespace profd::test
