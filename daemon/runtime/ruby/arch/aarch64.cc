#include "daemon/arch/aarch64/elf/instruction_word.h"
#include "daemon/runtime/ruby/layout.h"

namespace profd::runtime::ruby {

// ldr x0, [x0, VM_HEAP]; ldr x0, [x0, HEAP_FLAGS]; ubfx w0, w0, 5, 1
void FindCollectorFlag(std::string_view code, AbiRubyLayout& layout) {
  using arch::Word;
  for (uint64_t at = 0; at < code.size() / Word::kSize; ++at) {
    const Word heap = Word::At(code, at), flags = Word::At(code, at + 1);
    const bool loads = heap.LoadsWord() && flags.Is(0x3fc00000, 0x39400000);  // of any width
    if (!loads || !Word::At(code, at + 2).Is(0x7fbffc00, 0x53051400)) continue;
    layout.vm_heap = heap.word_offset();
    layout.heap_flags = flags.Field(10, 12) << flags.Field(30, 2);
    return;
  }
}

}  // namespace profd::runtime::ruby
