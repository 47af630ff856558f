// All targets are one program, as linking each would take longer than a short run. PROFD_FUZZ_TARGET picks one, whose
// corpus is the folder of that name. Without it, the program lists them.

#include <fmt/format.h>

#include <cstdint>
#include <fstream>

#include "tests/fuzz/target.h"

template void fmt::detail::vformat_to<char>(buffer<char>&, string_view, format_args, locale_ref);

namespace {

profd::fuzz::Target chosen;

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  const char* name = std::getenv("PROFD_FUZZ_TARGET");
  const auto& targets = profd::fuzz::Targets();
  if (name == nullptr || !targets.contains(name)) {
    for (const auto& [each, target] : targets) std::puts(each.c_str());
    std::exit(name == nullptr ? EXIT_SUCCESS : EXIT_FAILURE);
  }
  chosen = targets.at(name);
  if (chosen.seed != nullptr) std::ofstream(std::string(name) + "/seed") << chosen.seed();
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  chosen.run({reinterpret_cast<const char*>(data), size});
  return 0;
}
