#include "daemon/process/copied_code.h"

#include <fcntl.h>

#include "daemon/arch/arch.h"
#include "daemon/process/proc_files.h"
#include "daemon/symbols/held_file.h"

namespace profd::process {
namespace {

constexpr int64_t kPageBytes = 4096;
constexpr int64_t kHugePageBytes = 512 * kPageBytes;
constexpr uint64_t kMaxPagesCompared = 32;

bool IsBlank(std::string_view page) { return page.find_first_not_of('\0') == std::string_view::npos; }

// The kernel does not report unmapping, and a JIT compiler may be given the place of an unloaded library: only the
// bytes can tell. The copy may be padded to a whole huge page.
bool HasBytesOf(int memory, const MapEvent& range, int file, uint64_t offset) {
  const uint64_t pages = range.size / kPageBytes;
  const uint64_t compared = std::min(pages, kMaxPagesCompared);
  for (uint64_t i = 0; i < compared; ++i) {
    const uint64_t at = (pages - 1) * i / std::max<uint64_t>(compared - 1, 1) * kPageBytes;
    const std::string copy = ReadAt(memory, range.start + at, kPageBytes);
    std::string original = ReadAt(file, offset + at, kPageBytes);
    original.resize(kPageBytes);
    if (IsBlank(copy) ? i == 0 : copy != original) return false;
  }
  return compared > 0;
}

}  // namespace

std::optional<uint64_t> OffsetOfCopy(const std::string& process_folder, const MapEvent& memory,
                                     const MapEvent& neighbour) {
  const std::string link =
      fmt::format("{}/map_files/{:x}-{:x}", process_folder, neighbour.start, neighbour.start + neighbour.size);
  const UniqueFd handle(open(link.c_str(), O_PATH | O_CLOEXEC));
  const UniqueFd file = handle ? symbols::OpenForReading(handle.get()) : UniqueFd();
  if (!file || ReadAt(file.get(), 0, 4) != "\177ELF") return std::nullopt;
  const UniqueFd process(open((process_folder + "/mem").c_str(), O_RDONLY | O_CLOEXEC));
  // Linkers may leave a page more between two segments in memory than in the file.
  const uint64_t in_line = neighbour.file_offset + (memory.start - neighbour.start);
  for (const uint64_t offset : {in_line, in_line - arch::kLinkerPage, in_line + arch::kLinkerPage,
                                in_line - kHugePageBytes, in_line + kHugePageBytes}) {
    if (HasBytesOf(process.get(), memory, file.get(), offset)) return offset;
  }
  return std::nullopt;
}

}  // namespace profd::process
