#include "daemon/config/values.h"

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <cctype>

#include "daemon/export/push/push_options.h"
#include "profd/base/file.h"
#include "profd/base/text.h"
#include "profd/base/units.h"
#include "profd/query/selection.h"

namespace profd::config {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr size_t kMaxSecretBytes = 8 * kKiB;
constexpr size_t kLeastTokenLength = 16;

bool IsOneWord(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char byte) { return byte > ' ' && byte < 0x7f; });
}

bool IsLabelName(std::string_view name) {
  const auto allowed = [](unsigned char byte) { return std::isalnum(byte) != 0 || byte == '_' || byte == '.'; };
  return !name.empty() && std::isalpha(static_cast<unsigned char>(name[0])) != 0 && std::ranges::all_of(name, allowed);
}

}  // namespace

bool ConfigValue::Is(std::string_view word) const { return shape == Shape::kScalar && boost::iequals(items[0], word); }

Result<std::string> ConfigValue::Text() const {
  if (shape == Shape::kScalar) return items[0];
  return Fail("expected a single value, not {}", shape == Shape::kList ? "a list" : "more keys");
}

Result<std::string> ConfigValue::Word() const {
  Result<std::string> text = Text();
  if (text && !IsOneWord(*text)) return Fail("expected one word, not '{}'", *text);
  return text;
}

Result<bool> ConfigValue::Flag() const {
  PROFD_TRY(Text());
  if (Is("true") || Is("yes") || Is("on")) return true;
  if (Is("false") || Is("no") || Is("off")) return false;
  return Fail("expected true or false, not '{}'", items[0]);
}

Result<int> ConfigValue::Number(int least, int most) const {
  PROFD_TRY(Text());
  const std::optional<int> number = ParseDecimal<int>(items[0]);
  if (number && *number >= least && *number <= most) return *number;
  return Fail("expected a whole number from {} to {}, not '{}'", least, most, items[0]);
}

Result<size_t> ConfigValue::Size(size_t least) const {
  PROFD_TRY(Text());
  Result<size_t> size = ParseSize(items[0]);
  if (size && *size < least) {
    return Fail("expected at least {}, not {}", FormatSize(static_cast<int64_t>(least)),
                FormatSize(static_cast<int64_t>(*size)));
  }
  return size;
}

Result<Duration> ConfigValue::Length(Duration least) const {
  PROFD_TRY(Text());
  Result<Duration> length = ParseDuration(items[0]);
  if (length && *length < least) return Fail("expected at least {}, not '{}'", FormatDuration(least), items[0]);
  return length;
}

Result<double> ConfigValue::Cores() const {
  PROFD_TRY(Text());
  const bool percent = items[0].ends_with('%');
  const auto number = ParseDecimal<double>(boost::trim_copy(items[0].substr(0, items[0].size() - (percent ? 1 : 0))));
  if (number && *number > 0 && *number < 1e6) return percent ? *number / 100 : *number;
  return Fail("expected a share of one core such as 5%, a number of cores such as 0.5, auto or off, not '{}'",
              items[0]);
}

Result<std::string> ConfigValue::Path() const {
  PROFD_TRY(Text());
  const std::string& path = items[0];
  if (path.empty() || path[0] == '~' || path[0] == '$' || path.find('\0') != std::string::npos) {
    return Fail("expected a full path, not '{}'", path);
  }
  const std::string normal = (directory / path).lexically_normal();
  return normal.size() > 1 && normal.ends_with('/') ? normal.substr(0, normal.size() - 1) : normal;
}

Result<std::string> ConfigValue::Cgroup() const {
  PROFD_TRY(Text());
  // Read as one path, "a, b" would silently match nothing.
  if (items[0].empty() || items[0].find(", ") != std::string::npos ||
      items[0].find_first_of("*\n") != std::string::npos) {
    return Fail("expected cgroup paths such as [/system.slice, /user.slice], not '{}'", items[0]);
  }
  return CgroupPath(items[0]);
}

Result<std::string> ConfigValue::Url() const {
  PROFD_TRY(Text());
  std::string url = items[0];
  // Before any message that would repeat it.
  if (url.find('@') != std::string::npos) return Fail("expected a URL without a user name or password");
  boost::trim_right_if(url, [](char byte) { return byte == '/'; });
  if (!IsOneWord(url) || !(url.starts_with("http://") || url.starts_with("https://"))) {
    return Fail("expected a URL that starts with http:// or https://, not '{}'", items[0]);
  }
  return url;
}

Result<std::string> ConfigValue::Secret() const {
  const Result<std::string> path = Path();
  PROFD_TRY(path);
  Result<std::string> secret = ReadFile(*path, kMaxSecretBytes);
  PROFD_TRY(secret);
  using std::filesystem::perms;
  std::error_code ignored;
  if ((std::filesystem::status(*path, ignored).permissions() & (perms::others_read | perms::others_write)) !=
      perms::none) {
    return Fail("every user may read or change this secret; close it with `chmod o-rw {}`", ShellWord(*path));
  }
  if (secret->starts_with(kByteOrderMark)) secret->erase(0, kByteOrderMark.size());
  boost::trim(*secret);
  if (IsOneWord(*secret)) return secret;
  return Fail("expected {} to hold one line of ASCII without spaces", *path);
}

Result<std::string> ConfigValue::Token() const {
  Result<std::string> token = Secret();
  if (!token || token->size() >= kLeastTokenLength) return token;
  return Fail("a token of under {} characters can be guessed; make a longer one with `openssl rand -hex -out {} 32`",
              kLeastTokenLength, ShellWord(*Path()));
}

Result<std::map<std::string, std::string>> ConfigValue::Labels() const {
  if (shape != Shape::kMap) return Fail("expected names and values, such as {{region: eu}}");
  for (const auto& [name, value] : entries) {
    if (!IsLabelName(name))
      return Fail("expected a label name of letters, digits, underscores and dots, not '{}'", name);
    if (std::ranges::count(push::kReservedLabels, name) > 0) {
      return Fail("profd sets the label '{}' itself; choose another name", name);
    }
  }
  return entries;
}

Result<std::vector<std::string>> ConfigValue::List(Result<std::string> (ConfigValue::*read)() const) const {
  if (shape == Shape::kMap) return Fail("expected a list, such as [a, b]");
  std::vector<std::string> list;
  for (const std::string& item : items) {
    Result<std::string> value = (ConfigValue{.items = {item}, .directory = directory}.*read)();
    PROFD_TRY(value);
    list.push_back(std::move(*value));
  }
  return list;
}

}  // namespace profd::config
