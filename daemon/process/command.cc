#include "daemon/process/command.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <deque>
#include <utility>

namespace profd::process {
namespace {

constexpr size_t kMaxInputSize = 128;

// Each pattern matches a whole argument, and they are tried in this order. An argument that matches none ends the
// search, as what follows an unknown option may be its value.
struct Syntax {
  const char* program = "";
  const char* last = "";    // there is no input, or none worth showing
  const char* valued = "";  // an option whose value is the next argument
  const char* input = "([^-].*)";
  const char* skipped = "";
};

constexpr auto kSyntaxes = std::to_array<Syntax>({
    {.program = R"((python|pypy)[\d.]*[dt]?)",
     .valued = "-[bBdEiIOPqRsSuvx]*[WX]",
     .input = "(?:-[bBdEiIOPqRsSuvx]*m)?([^-].*)",
     .skipped = "-[bBdEiIOPqRsSuvx]*([bBdEiIOPqRsSuvxm]|[WX].+)"},
    {.program = "java",
     .valued = "-(cp|classpath|p)|--((class|module|upgrade-module)-path|add-(modules|opens|exports|reads)|"
               "patch-module|enable-native-access|source)",
     .input = "(?:--module=)?([^-@].*)",
     .skipped = "-(jar|m|-module|server|client|-enable-preview|[ed]s?a)|-[DX].+|-[a-z]+:.*|-verbose|--[a-z-]+=.*"},
    {.program = R"(node(js)?[\d.-]*)",
     .last = "--(eval|print|run)=.*",
     .valued = "-[rC]|--(require|import|(experimental-)?loader|conditions|env-file)",
     .skipped = R"(--[\w-]+=.*|--no[-_][\w-]+|--(inspect(-brk)?|enable-source-maps|expose[-_]gc|harmony|jitless|watch|)"
                R"(perf[-_][\w-]+|interpreted-frames-native-stack|trace-(warnings|deprecation|uncaught|gc)|)"
                "experimental-(vm-modules|strip-types|transform-types)|preserve-symlinks|use-openssl-ca)"},
    {.program = R"(php[\d.]*)", .valued = "-[cd]", .skipped = "-[CHefnq]+|-[cd].+"},
    {.program = R"(ruby[\d.]*)",
     .valued = "-[CEIr]",
     .skipped = "-[SWadlnpsw]+|-[CEIWr].+|--[myz]?jit.*|--(en|dis)able[-=].+"},
    {.program = R"(perl[\d.]*)", .valued = "-I", .skipped = "-[STUWXalnpstw]+|-[IMm].+|-i(\\..*)?"},
    {.program = "(ba|da|a|k|mk|z)?sh",
     .valued = "[-+][aefhlmnpuvxBCEHPT]*[oO]",
     .input = "([^-+].*)",
     .skipped = "[-+][aefhilmnpuvxBCEHPT]+|--(login|noprofile|norc|posix)"},
    // Compilers and assemblers have thousands of options, so their input is known by its suffix.
    {.program = R"(cc1(plus|obj)?|f951|rustc|javac|[ny]asm|)"
                R"((\w+-linux-(gnu|musl)-)?(as|cc|c\+\+|gcc|g\+\+|gfortran|clang|clang\+\+)(-[\d.]+)?)",
     .last = R"(.*/cc\w{6}\.s)",  // a temporary file would make a new command of every run
     .valued = "-[ADILPUdlopx]|-M[DFQT]|-X[a-z]+|-(include|imacros|isystem|iquote|dumpbase(-ext)?|main-file-name)|"
               "--(include|define-macro|output|cfg|defsym)",
     .input = R"(([^-@][^=]*\.(?:c|cc|cpp|cppm|cxx|C|ii?|mm?|cu|[fF](?:90)?|rs|java|[sS]|asm)))",
     .skipped = ".+"},
});

class Parser {
 public:
  explicit Parser(const Syntax& syntax)
      : program_(syntax.program, RE2::Latin1),
        last_(syntax.last, RE2::Latin1),
        valued_(syntax.valued, RE2::Latin1),
        input_(syntax.input, RE2::Latin1),
        skipped_(syntax.skipped, RE2::Latin1) {}

  bool IsFor(std::string_view program) const { return RE2::FullMatch(std::string(program), program_); }

  std::string InputAmong(std::string_view arguments) const;

 private:
  RE2 program_;
  RE2 last_;
  RE2 valued_;
  RE2 input_;
  RE2 skipped_;
};

// Empty if it is cut short.
std::string_view TakeArgument(std::string_view& arguments) {
  const size_t end = arguments.find('\0');
  if (end == std::string_view::npos) return arguments = {};
  return std::exchange(arguments, arguments.substr(end + 1)).substr(0, end);
}

std::string_view LastComponent(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string Parser::InputAmong(std::string_view arguments) const {
  for (std::string argument; !(argument = TakeArgument(arguments)).empty() && !RE2::FullMatch(argument, last_);) {
    if (RE2::FullMatch(argument, valued_)) {
      TakeArgument(arguments);
    } else if (std::string input; RE2::FullMatch(argument, input_, &input)) {
      return std::string(LastComponent(input).substr(0, kMaxInputSize));
    } else if (!RE2::FullMatch(argument, skipped_)) {
      break;
    }
  }
  return {};
}

}  // namespace

std::string CommandOf(const Invocation& invocation) {
  static const std::deque<Parser> kParsers(kSyntaxes.begin(), kSyntaxes.end());
  const std::string_view path = invocation.path;
  const std::string_view file = LastComponent(invocation.file);
  const bool by_descriptor = path.empty() || path.starts_with("/proc/") || path.starts_with("/dev/fd/");
  const std::string_view name = by_descriptor ? file : LastComponent(path);

  // The first argument is anyone's text, so it counts only where it agrees with the kernel on what the program is.
  std::string_view arguments = invocation.arguments;
  const std::string_view called = LastComponent(TakeArgument(arguments));
  const auto parser = std::ranges::find_if(kParsers, [&](const Parser& each) { return each.IsFor(called); });
  if (parser == kParsers.end() || !(parser->IsFor(file) || parser->IsFor(name))) return std::string(name);
  const std::string input = parser->InputAmong(arguments);
  return input.empty() ? std::string(called) : std::string(called) + ' ' + input;
}

}  // namespace profd::process
