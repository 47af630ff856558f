#include "daemon/runtime/v8/heap.h"

#include <algorithm>
#include <utility>

#include "profd/base/file.h"

namespace profd::runtime::v8 {

uint64_t Heap::Element(uint64_t array, uint32_t index) const {
  constexpr uint64_t kWeak = 2;
  if (std::cmp_greater_equal(index, SmallInteger(array, kArrayLength))) return 0;
  return Field(array, kArrayData + index * sizeof(uint64_t)) & ~kWeak;
}

uint16_t Heap::TypeOfMap(uint64_t map) const {
  if (AbiV8IsObject(map) == 0) return kAbiV8NoObject;
  return memory_.Value<uint16_t>(map - 1 + kAbiV8MapType).value_or(kAbiV8NoObject);
}

uint16_t Heap::TypeOf(uint64_t object) const {
  const uint64_t map = AbiV8IsObject(object) != 0 ? Field(object, 0) : 0;
  // The collector leaves an object's new address, untagged, in place of its map.
  met_moved_object_ |= map != 0 && AbiV8IsObject(map) == 0;
  return TypeOfMap(map);
}

std::string Heap::Bytes(uint64_t array, uint64_t start) const {
  constexpr size_t kMostBytes = 256 * kKiB;
  if (AbiV8IsObject(array) == 0) return {};
  return memory_.Bytes(array - 1 + start, SmallInteger(array, kArrayLength), kMostBytes).value_or("");
}

uint32_t Heap::LengthOf(uint64_t string) const {
  if (TypeOf(string) >= kAbiV8FirstNonString) return 0;
  return memory_.Value<uint32_t>(string - 1 + kAbiV8StringLength).value_or(0);
}

std::optional<FlatText> Heap::TextAt(uint64_t string, uint32_t index) const {
  constexpr int kMostDepth = 32;
  uint32_t limit = UINT32_MAX;
  for (int depth = 0; depth < kMostDepth; ++depth) {
    const uint32_t length = LengthOf(string);
    if (index >= length) break;
    limit = std::min(limit, length - index);
    const uint16_t type = TypeOf(string);
    const uint32_t width = (type & kAbiV8OneByte) != 0 ? 1 : 2;
    const uint64_t skipped = uint64_t{index} * width;
    const int shape = type & kAbiV8StringShape;
    if (shape == kAbiV8Sequential) return FlatText{string - 1 + kAbiV8StringData + skipped, limit, width};
    const uint64_t second = Field(string, kAbiV8StringSecond);
    if (shape == kAbiV8External && (type & kAbiV8Uncached) != 0) break;
    if (shape == kAbiV8External) return FlatText{second + skipped, limit, width};
    string = Field(string, kAbiV8StringData);
    if (shape == kAbiV8Slice) index += second >> 32;
    if (const uint32_t split = shape == kAbiV8Pair ? LengthOf(string) : UINT32_MAX; index >= split) {
      string = second;
      index -= split;
    }
  }
  return std::nullopt;
}

std::optional<std::string> Heap::EndOfText(uint64_t string, uint32_t most) const {
  const uint32_t length = LengthOf(string);
  if (length == 0) return "";
  const uint32_t count = std::min(length, most / TextAt(string, length - 1).value_or(FlatText()).width);
  std::string text(count < length ? FunctionName::kClipped : "");
  for (uint32_t index = length - count; index < length;) {
    const std::optional<FlatText> piece = TextAt(string, index);
    if (!piece) return std::nullopt;
    const std::optional<std::string> bytes =
        memory_.Bytes(piece->address, uint64_t{piece->length} * piece->width, most);
    if (!bytes) return std::nullopt;
    text += ToUtf8(*bytes, piece->width == 1 ? kAbiLatin1 : kAbiUtf16);
    index += piece->length;
  }
  return text;
}

std::optional<Function> Heap::FunctionAt(uint64_t shared) const {
  constexpr uint32_t kLongestPath = 1024;
  const AbiV8Layout& at = layout_.capture;
  if (TypeOf(shared) != at.shared_type) return std::nullopt;
  uint64_t script = Field(shared, at.shared_script);
  if (TypeOf(script) == kAbiV8Oddball) return Function();
  if (TypeOf(script) != at.script_type) script = Field(script, kAbiV8DebugInfoScript);
  const uint64_t scope = Field(shared, at.shared_scope);
  if (TypeOf(script) != at.script_type || TypeOf(scope) != at.scope_type) return std::nullopt;
  const uint64_t slot = AbiV8ScopeName(at.scope_locals, Field(scope, kAbiV8ScopeLocalCount) >> 32);
  std::optional<std::string> name = EndOfText(Field(scope, slot), kAbiTextSize);
  if (name == "") name = EndOfText(Field(scope, slot + kAbiV8ScopeInferredName), kAbiTextSize);
  std::optional<std::string> file = EndOfText(Field(script, kAbiV8ScriptName), kLongestPath);
  if (!name || !file) return std::nullopt;
  const uint32_t identity = AbiV8Identity(SmallInteger(script, kAbiV8ScriptId),
                                          memory_.Value<uint32_t>(shared - 1 + at.shared_literal_id).value_or(0));
  return Function{{.name = *std::move(name), .file = *std::move(file), .first_line = identity}, script};
}

}  // namespace profd::runtime::v8
