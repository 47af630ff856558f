#include "lib/flame/escape.h"

#include <initializer_list>
#include <utility>

#include "profd/base/text.h"

namespace profd {
namespace {

std::string Escaped(std::string_view text, std::initializer_list<std::pair<std::string_view, std::string_view>> rules) {
  const std::string printable = Printable(text);
  std::string escaped;
  for (std::string_view rest = printable; !rest.empty();) {
    std::pair step(rest.substr(0, 1), rest.substr(0, 1));
    for (const auto& rule : rules) {
      if (rest.starts_with(rule.first)) step = rule;
    }
    escaped += step.second;
    rest.remove_prefix(step.first.size());
  }
  return escaped;
}

}  // namespace

std::string ScriptSafeJson(std::string_view text) {
  return '"' + Escaped(text, {{"\"", R"(\")"}, {"\\", R"(\\)"}, {"<", "\\u003c"}}) + '"';
}

std::string XmlText(std::string_view text) {
  // The last two are valid UTF-8 but not XML: one of them would make the whole file unreadable.
  return Escaped(text, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\uFFFE", "\uFFFD"}, {"\uFFFF", "\uFFFD"}});
}

}  // namespace profd
