#include "profd/format/input.h"

#include "profd/format/folded.h"
#include "profd/format/gzip.h"
#include "profd/format/pprof.h"

namespace profd {
namespace {

Result<Profile> ReadUncompressed(std::string_view bytes) {
  if (bytes.empty()) return Fail("it is empty");
  if (bytes.starts_with("PERFILE")) {
    return Fail("it is perf's own format: convert it with `perf script | stackcollapse-perf.pl`");
  }
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) return Fail("it is UTF-16: save it as UTF-8");
  // Every pprof file has a NUL, in the length of its first string, and no text has one.
  return bytes.find('\0') == std::string_view::npos ? ReadFolded(bytes) : ReadPprof(bytes);
}

}  // namespace

Result<Profile> ReadProfile(std::string_view bytes) {
  if (!IsGzip(bytes)) return ReadUncompressed(bytes);
  const auto expanded = Gunzip(bytes, kMaxInputBytes);
  PROFD_TRY(expanded);
  return ReadUncompressed(*expanded);
}

}  // namespace profd
