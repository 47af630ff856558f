#include "daemon/reader/elf/bytes.h"
#include "daemon/runtime/hotspot/blob.h"
#include "daemon/runtime/hotspot/thread_name.h"
#include "tests/fuzz/target.h"
#include "tests/support/fake_memory.h"

namespace profd::fuzz {
namespace {

using runtime::hotspot::Blob;
using runtime::hotspot::Place;
using runtime::hotspot::ThreadLayout;
using runtime::hotspot::Vm;

constexpr uint64_t kBlob = 16;

// The input is a process's memory, with a compiled method near its start. Its second byte picks the version.
void HotspotCode(std::string_view input) {
  const auto at = [](uint64_t field) { return Place{Place::Base::kOffset, field}; };
  const Vm vm{.version = 8 + elf::LoadAt<uint8_t>(input, 1) % 18,
              .capture = {.heaps = {{{0, 4096}, 0}},
                          .block_header_size = kBlob,
                          .nmethod_size = 64,
                          .compile_id = 4,
                          .name_index = 8,
                          .symbol_body = 2},
              .blob = {at(16), at(20), at(24), at(28), at(32), at(36), at(40), at(44), 2, 48, 8, 52},
              .method = {.header_size = 24, .words = 12, .flags = 10, .code_size = 16},
              .thread = ThreadLayout{.stack_size = 8}};
  test::FakeMemory memory(input);
  const uint64_t key = AbiHotspotBlobKey(kBlob, elf::LoadAt<uint32_t>(input, kBlob + 4));
  Require(ReadThreadName(memory, vm, kBlob, 0).size() <= 512, "a thread's name is bounded");
  FindJavaField(memory, vm, kBlob, 0, "name");
  const std::optional<Blob> blob =
      ReadBlob(memory, vm, {.key = key, .code = kBlob + 1, .stack_offset = 1}, /*lines=*/true);
  if (!blob) return;
  for (const Blob::Point& point : blob->points) {
    Require(blob->scopes.at(blob->ScopeAt(point.offset - 1, false)).method < blob->methods.size(),
            "a scope has a method");
  }
}

// Its Method is at 256, and points to itself.
std::string SomeHotspotCode() {
  std::string memory(1024, '\0');
  memory[2] = memory[kBlob + 9] = memory[257] = memory[264] = 1;
  memory[kBlob] = 64;
  return memory;
}

const bool kHotspotCode = Register("hotspot_code", HotspotCode, SomeHotspotCode);

}  // namespace
}  // namespace profd::fuzz
