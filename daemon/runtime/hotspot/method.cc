#include "daemon/runtime/hotspot/method.h"

#include <algorithm>

#include "daemon/reader/elf/bytes.h"
#include "daemon/runtime/hotspot/packed_numbers.h"

namespace profd::runtime::hotspot {
namespace {

constexpr size_t kLongestSymbol = 512;
constexpr size_t kLargestConstMethod = 256;
constexpr size_t kLargestLineTable = 16 * kKiB;

struct Symbol {
  uint64_t address = 0;
  uint64_t masked_word = 0;
  std::string text;
};

Symbol ReadSymbol(TargetMemory& memory, const Vm& vm, uint64_t address) {
  const uint64_t word = memory.Word(address);
  const size_t length = std::min<size_t>(word >> vm.capture.symbol_length % 8 * 8 & 0xffff, kLongestSymbol);
  return {address, word & vm.capture.symbol_mask,
          memory.Bytes(address + vm.capture.symbol_body, length, kLongestSymbol).value_or("")};
}

Symbol SymbolInPool(TargetMemory& memory, const Vm& vm, uint64_t pool, uint16_t index) {
  return index == 0 ? Symbol()
                    : ReadSymbol(memory, vm, memory.Word(pool + vm.capture.pool_size + index * sizeof(uint64_t)));
}

// Generated classes lose their address and their serial number, which differ from run to run.
std::string ClassName(std::string name) {
  constexpr std::string_view kLambda = "$$Lambda";
  name.resize(std::min(name.find("+0x"), name.size()));
  if (const size_t at = name.find(kLambda); at != std::string::npos) name.resize(at + kLambda.size());
  std::ranges::replace(name, '/', '.');
  return name;
}

std::vector<Method::Line> ParseLines(PackedNumbers table) {
  constexpr uint8_t kLongForm = 0xff;
  std::vector<Method::Line> lines;
  Method::Line line;
  while (const uint8_t steps = table.Byte()) {
    line.first_bytecode += steps == kLongForm ? table.Signed() : steps >> 3;
    line.number += steps == kLongForm ? table.Signed() : steps & 7;
    lines.push_back(line);
  }
  std::ranges::stable_sort(lines, {}, &Method::Line::first_bytecode);
  return lines;
}

}  // namespace

std::string MethodName(const std::string& owner, const std::string& name) { return ClassName(owner) + "." + name; }

uint32_t Method::LineAt(uint64_t bytecode) const {
  const auto after = std::ranges::upper_bound(lines, bytecode, {}, &Line::first_bytecode);
  return after == lines.begin() || bytecode >= bytecodes.size ? 0 : std::prev(after)->number;
}

std::string ReadPoolSymbol(TargetMemory& memory, const Vm& vm, uint64_t pool, uint16_t index) {
  return SymbolInPool(memory, vm, pool, index).text;
}

std::optional<Method> ReadMethod(TargetMemory& memory, const Vm& vm, uint64_t address, bool lines) {
  const uint64_t constant = memory.Word(address + vm.capture.const_method);
  const std::optional<std::string> header = memory.Bytes(constant, vm.method.header_size, kLargestConstMethod);
  if (!header) return std::nullopt;
  const auto pool = elf::LoadAt<uint64_t>(*header, vm.capture.constants);
  const uint64_t holder = memory.Word(pool + vm.capture.pool_holder);
  const Symbol name = SymbolInPool(memory, vm, pool, elf::LoadAt<uint16_t>(*header, vm.capture.name_index));
  const Symbol owner = ReadSymbol(memory, vm, memory.Word(holder + vm.capture.class_name));
  if (name.text.empty() || owner.text.empty()) return std::nullopt;
  Method method{.key = AbiHotspotSymbolKey(AbiHotspotSymbolKey(address, name.address, name.masked_word), owner.address,
                                           owner.masked_word),
                .name = MethodName(owner.text, name.text),
                .bytecodes = {constant + header->size(), elf::LoadAt<uint16_t>(*header, vm.method.code_size)}};
  if (!lines) return method;
  const uint64_t file_index = (vm.method.source_file_in_pool ? pool : holder) + vm.method.source_file;
  method.file = ReadPoolSymbol(memory, vm, pool, memory.Value<uint16_t>(file_index).value_or(0));
  constexpr uint8_t kHasLines = 1;
  if ((elf::LoadAt<uint8_t>(*header, vm.method.flags) & kHasLines) == 0) return method;
  const uint64_t table = method.bytecodes.address + method.bytecodes.size;
  const uint64_t end = constant + elf::LoadAt<uint32_t>(*header, vm.method.words) * sizeof(uint64_t);
  const std::string bytes =
      memory.Bytes(table, std::min<uint64_t>(end - table, kLargestLineTable), kLargestLineTable).value_or("");
  method.lines = ParseLines({bytes, vm.version});
  method.first_line = method.LineAt(0);
  return method;
}

}  // namespace profd::runtime::hotspot
