#include "daemon/reader/elf/short_name.h"

#include <llvm/Demangle/Demangle.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>
#include <memory>
#include <optional>
#include <stdexcept>

// Without this, libiberty declares a basename that clashes with glibc's.
#define HAVE_DECL_BASENAME 1
#include <demangle.h>

namespace profd::elf {
namespace {

// The demangler's stack grows with its input, and its output can grow exponentially.
constexpr size_t kMaxMangledSize = 8192;
constexpr size_t kMaxDemangledSize = 1 << 20;
constexpr size_t kMaxArgumentsSize = 20;

enum class Language : uint8_t { kCpp, kRust };

std::string_view WithoutSuffixes(std::string_view symbol) {
  constexpr auto kClones = std::to_array<std::string_view>({".isra.", ".constprop.", ".part.", ".cold.", ".lto_priv.",
                                                            ".llvm.", ".__uniq.", ".specialized.", ".localalias."});
  symbol = symbol.substr(0, symbol.find('@', 1));
  for (const std::string_view clone : kClones) {
    symbol = symbol.substr(0, FindCloneMark(symbol, clone));
    const std::string_view last = clone.substr(0, clone.size() - 1);
    if (symbol.size() > last.size() && symbol.ends_with(last)) symbol.remove_suffix(last.size());
  }
  return symbol;
}

// Knows what clang has added since version 18, such as constraints. It comes second, as it spells lambdas differently
// and cannot be stopped half-way.
std::optional<std::string> DemangleWithLlvm(const std::string& symbol) {
  llvm::ItaniumPartialDemangler demangler;
  if (demangler.partialDemangle(symbol.c_str())) return std::nullopt;
  const std::unique_ptr<char, void (*)(void*)> name(demangler.getFunctionName(nullptr, nullptr), std::free);
  return name ? std::optional<std::string>(name.get()) : std::nullopt;
}

std::optional<std::string> Demangle(const std::string& symbol, Language language) {
  const auto append = [](const char* piece, size_t size, void* output) {
    auto& text = *static_cast<std::string*>(output);
    if (text.size() > kMaxDemangledSize) throw std::length_error("the name is too long");
    text.append(piece, size);
  };
  std::string text;
  try {
    const int done = language == Language::kRust
                         ? rust_demangle_callback(symbol.c_str(), DMGL_NO_OPTS, append, &text)
                         : cplus_demangle_v3_callback(symbol.c_str(), DMGL_NO_RECURSE_LIMIT, append, &text);
    if (done == 0) return language == Language::kCpp ? DemangleWithLlvm(symbol) : std::nullopt;
  } catch (const std::length_error&) {
    return std::nullopt;
  }
  return text;
}

bool IsNameCharacter(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

// The size of the bracketed group that `text` starts with.
size_t GroupSize(std::string_view text) {
  int parentheses = 0;
  int angles = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '(') ++parentheses;
    if (text[i] == ')') --parentheses;
    // Within parentheses these may be comparisons.
    if (parentheses == 0 && text[i] == '<') ++angles;
    if (parentheses == 0 && text[i] == '>' && text[i - 1] != '-') --angles;
    if (parentheses == 0 && angles == 0) return i + 1;
  }
  return text.size();
}

// The size of the start of a C++ name that looks like brackets but is not.
size_t LiteralSize(std::string_view rest, std::string_view before) {
  if (rest.starts_with("(anonymous namespace)")) return rest.find(')') + 1;
  if (!before.ends_with("operator") || (before.size() > 8 && IsNameCharacter(before[before.size() - 9]))) return 0;
  for (const std::string_view symbol : {"()", "<=>", "<<", "<"}) {
    if (rest.starts_with(symbol)) return symbol.size();
  }
  return 0;
}

size_t NoiseSize(std::string_view rest) {
  if (rest.starts_with("[abi:")) return std::min(rest.find(']'), rest.size() - 1) + 1;
  if (rest.starts_with(" const::")) return rest.find(':');
  if (rest.starts_with("::__cxx11::") || rest.starts_with("::__1::")) return rest.find(':', 2);
  return 0;
}

// In Rust, "<Type as Trait>" and "<impl Trait for Type>" say whose method it is.
bool StartsArguments(std::string_view rest, std::string_view before, Language language) {
  if (!rest.starts_with('<')) return false;
  if (language == Language::kCpp) return true;
  return !before.empty() && !rest.starts_with("<impl ") && (IsNameCharacter(before.back()) || before.back() == ':');
}

std::string Shorten(std::string_view rest, Language language) {
  std::string name;
  const bool cpp = language == Language::kCpp;
  while (!rest.empty() && name.size() < kMaxNameSize) {
    size_t size = 1;
    if (const size_t literal = cpp ? LiteralSize(rest, name) : 0; literal > 0) {
      size = literal;
      name += rest.substr(0, size);
    } else if (const size_t noise = cpp ? NoiseSize(rest) : 0; noise > 0) {
      size = noise;
    } else if (cpp && rest.starts_with('(')) {
      size = GroupSize(rest);
    } else if (StartsArguments(rest, name, language)) {
      size = GroupSize(rest);
      name += size <= kMaxArgumentsSize + 2 ? rest.substr(0, size) : "<...>";
    } else {
      name += rest.front();
    }
    rest.remove_prefix(size);
  }
  return name;
}

}  // namespace

size_t FindCloneMark(std::string_view symbol, std::string_view mark) {
  size_t at = symbol.find(mark, 1);
  // Rust's older symbols spell "::" as "..", and a module may be called "part" or "cold".
  while (at != std::string_view::npos && symbol[at - 1] == '.') at = symbol.find(mark, at + 1);
  return at;
}

std::string ShortenCppName(std::string_view name) { return Shorten(name, Language::kCpp); }

std::string ShortName(std::string_view symbol) {
  const std::string plain(WithoutSuffixes(symbol.substr(0, kMaxMangledSize)));
  if (plain.starts_with("_Z") || plain.starts_with("_R")) {
    // Rust's older symbols are valid C++ ones too.
    for (const Language language : {Language::kRust, Language::kCpp}) {
      if (const auto demangled = Demangle(plain, language)) return Shorten(*demangled, language);
    }
  }
  // glibc calls its own functions through such aliases.
  return plain.substr(plain.starts_with("__GI_") ? 5 : 0, kMaxNameSize);
}

}  // namespace profd::elf
