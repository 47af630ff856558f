#include "daemon/unwind/start_function.h"

#include <algorithm>
#include <initializer_list>
#include <ranges>

namespace profd::unwind {
namespace {

bool StartsWithAny(std::string_view text, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return text.starts_with(prefix); });
}

bool IsThreadLibrary(std::string_view module) {
  return StartsWithAny(module, {"libc.so", "libc-2.", "libpthread", "ld-musl", "libstdc++", "libc++", "libstd-"});
}

bool IsClone(std::string_view function) {
  function.remove_prefix(std::min(function.find_first_not_of('_'), function.size()));
  if (function.starts_with("GI___")) function.remove_prefix(std::string_view("GI___").size());
  return function == "clone" || function == "clone3" || function == "thread_start";
}

// What C++ and Rust put between a thread's start and the function that it was given.
bool IsThreadGlue(std::string_view function) {
  return function == "start_thread" || function == "execute_native_thread_routine" || IsClone(function) ||
         StartsWithAny(function, {"std::", "core::", "alloc::", "<std::", "<core::", "<alloc::", "__rust_"});
}

}  // namespace

StringId StartFunction(std::span<const FrameId> leaf_first, const Dictionary& names) {
  if (leaf_first.empty()) return {};
  const Frame entry = names[leaf_first.back()];
  if (!IsClone(names[entry.function]) && !(entry.unnamed && IsThreadLibrary(names[entry.module]))) return {};
  for (const FrameId id : std::views::reverse(leaf_first)) {
    const Frame frame = names[id];
    if (IsThreadLibrary(names[frame.module]) || IsThreadGlue(names[frame.function])) continue;
    return frame.unnamed ? StringId{} : frame.function;
  }
  return {};
}

}  // namespace profd::unwind
