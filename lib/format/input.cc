#include "profd/format/input.h"

#include <re2/re2.h>
#include <unistd.h>

#include <array>

#include "profd/base/file.h"
#include "profd/format/folded.h"
#include "profd/format/gzip.h"
#include "profd/format/pprof.h"

namespace profd {
namespace {

struct ForeignFormat {
  const char* signature;
  std::string_view advice;
};
constexpr std::string_view kLegacyPprof =
    "it is in a legacy format of pprof: convert it with `go tool pprof -proto PROGRAM FILE > new.pprof`";
constexpr auto kForeignFormats = std::to_array<ForeignFormat>({
    {"^PERFILE", "it is perf's own format: convert it with `perf script report stackcollapse -i FILE > new.folded`"},
    {R"(^(\xff\xfe|\xfe\xff))", "it is UTF-16: convert it with `iconv -f UTF-16 -t UTF-8 FILE > new.folded`"},
    // The header of gperftools' CPU profile, in words of either size.
    {R"(^(\x00{8}\x03\x00{15}|\x00{4}\x03\x00{7}))", kLegacyPprof},
    {R"(^(heap profile: |\w+ profile: total \d|--- (contention|mutex|heap|thread)z?[ :]))", kLegacyPprof},
    // An event's time, or a frame's address.
    {R"((?m)^[^#;\n]* \d+\.\d{6,9}: |^\t *[0-9a-f]+ \S)",
     "it is the text of `perf script`: convert it with FlameGraph's stackcollapse-perf.pl if it has call stacks and "
     "the default fields, or convert its perf.data with `perf script report stackcollapse > new.folded`"},
});

Result<Profile> ReadUncompressed(std::string_view bytes) {
  constexpr size_t kTellingBytes = 64 * kKiB;
  if (bytes.empty()) return Fail("it is empty");
  // Every pprof file has a NUL, in the length of its first string, and no text has one.
  Result<Profile> profile = bytes.find('\0') == std::string_view::npos ? ReadFolded(bytes) : ReadPprof(bytes);
  if (profile) return profile;
  for (const auto& [signature, advice] : kForeignFormats) {
    if (RE2::PartialMatch(std::string(bytes.substr(0, kTellingBytes)), RE2(signature, RE2::Latin1)))
      return Fail("{}", advice);
  }
  return profile;
}

// Gives a file's start, and then either all of it or its lines a piece at a time.
class InputPieces {
 public:
  InputPieces(int fd, std::string_view name) : fd_(fd), name_(name) {}

  std::string_view held() const { return held_; }
  bool ended() const { return ended_; }
  // Those that are complete.
  std::string_view lines() const { return ended_ ? held() : held().substr(0, held_.rfind('\n') + 1); }

  std::string TakeAll() { return std::exchange(held_, {}); }

  Result<> ReadMore() {
    constexpr size_t kPiece = 256 * kKiB;
    constexpr size_t kMostText = 16 * kMaxInputBytes;
    const size_t before = held_.size();
    size_t filled = before;
    held_.resize(before + kPiece);
    while (!ended_ && filled < held_.size()) {
      const ssize_t got = TEMP_FAILURE_RETRY(read(fd_, held_.data() + filled, held_.size() - filled));
      if (got < 0) return FailErrno(name_);
      ended_ = got == 0;
      filled += got;
    }
    held_.resize(filled);
    read_ += filled - before;
    if (filled <= kMaxInputBytes && read_ <= kMostText) return {};
    return FailWith(EFBIG, "{} is larger than the limit of {} MiB", name_,
                    (read_ > kMostText ? kMostText : kMaxInputBytes) / kMiB);
  }

  Result<std::string_view> NextLines() {
    held_.erase(0, given_);
    for (size_t searched = 0; !ended_ && held_.find('\n', searched) == std::string::npos;) {
      searched = held_.size();
      PROFD_TRY(ReadMore());
    }
    if (held_.find('\0') != std::string::npos) return Fail("it is neither pprof nor folded stacks");
    given_ = lines().size();
    return lines();
  }

 private:
  int fd_;
  std::string_view name_;
  std::string held_;
  size_t given_ = 0;
  size_t read_ = 0;
  bool ended_ = false;
};

// As ReadProfile, but it lets go of the compressed bytes.
Result<Profile> ReadWhole(std::string bytes) {
  if (IsGzip(bytes)) PROFD_TRY(Assign(bytes, Gunzip(bytes, kMaxInputBytes)));
  return ReadUncompressed(bytes);
}

Result<Profile> ReadPieces(InputPieces input) {
  PROFD_TRY(input.ReadMore());
  if (!input.ended() && input.held().find('\0') == std::string_view::npos && ReadFolded(input.lines()))
    return ReadFoldedPieces([&] { return input.NextLines(); });
  while (!input.ended()) PROFD_TRY(input.ReadMore());
  return ReadWhole(input.TakeAll());
}

}  // namespace

Result<Profile> ReadProfileFrom(int fd, std::string_view name) {
  Result<Profile> profile = ReadPieces(InputPieces(fd, name));
  if (profile || profile.error().code != 0) return profile;
  return Fail("cannot read {}: {}", name, profile.error().message);
}

Result<Profile> ReadProfile(std::string_view bytes) {
  if (!IsGzip(bytes)) return ReadUncompressed(bytes);
  const auto expanded = Gunzip(bytes, kMaxInputBytes);
  PROFD_TRY(expanded);
  return ReadUncompressed(*expanded);
}

}  // namespace profd
