#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace profd::container {

// Visits each string of a JSON document with the keys above it, as "/Config/Image". Arrays add nothing to a path.
// It stops at damage, at great depth, or when `visit` returns false.
using TextVisitor = std::function<bool(std::string_view path, std::string_view text)>;
void ForEachText(std::string_view json, const TextVisitor& visit);

// Copies the strings at these paths, and keeps nothing else.
void CopyTexts(std::string_view json, const std::map<std::string_view, std::string*>& wanted);

}  // namespace profd::container
