#include "daemon/reader/elf/bytes.h"
#include "daemon/runtime/ruby/layout.h"

namespace profd::runtime::ruby {

// mov VM_HEAP(%rax),%rax; movzbl HEAP_FLAGS(%rax),%eax; shr $5,%al
void FindCollectorFlag(std::string_view code, AbiRubyLayout& layout) {
  const size_t at = code.find("\x48\x8b\x80");
  if (at == std::string_view::npos || code.size() < at + 14) return;
  const auto heap = elf::LoadAt<uint32_t>(code, at + 3);
  if (code.substr(at + 7, 3) != "\x0f\xb6\x40" || code.substr(at + 11, 3) != "\xc0\xe8\x05" || heap > UINT16_MAX)
    return;
  layout.vm_heap = heap;
  layout.heap_flags = elf::LoadAt<uint8_t>(code, at + 10);
}

}  // namespace profd::runtime::ruby
