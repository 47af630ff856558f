#pragma once

#include <string>
#include <string_view>

namespace profd {

// Both take anyone's bytes.

// A quoted JSON string, which is also safe inside a <script> element.
std::string ScriptSafeJson(std::string_view text);

// For an XML element's text.
std::string XmlText(std::string_view text);

}  // namespace profd
