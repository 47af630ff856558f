#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "daemon/reader/elf/exports.h"
#include "daemon/reader/elf/function_match.h"
#include "daemon/reader/elf/inline_digest.h"
#include "daemon/reader/elf/unwind_row.h"
#include "profd/base/file.h"

namespace profd::reader {

// What the daemon and a reader say over a SOCK_SEQPACKET socket. Positions are file offsets.

// One file in one reader. Never reused.
enum class SessionId : uint64_t { kNone };

// What a file was when it was first opened.
struct FileStamp {
  uint64_t size = 0;
  int64_t modified_ns = 0;
  bool operator==(const FileStamp&) const = default;
};

inline int64_t StampTime(int64_t seconds, int64_t nanoseconds) {
  return static_cast<int64_t>(static_cast<uint64_t>(seconds) * 1'000'000'000 + nanoseconds);  // may wrap
}

struct Request {
  enum class Kind : uint8_t {
    // These two carry descriptors, and get no reply.
    kAttach,
    kAttachCandidates,  // for the debug file that was wanted
    kClose,             // the sessions in `positions`, if any
    kFramelessRule,     // for the code in `text`, at its one position; about no file
    kTables,            // rules for `rule_positions`, names for `positions`, and which of `symbols` it exports
    kSource,            // inlined frames and lines for `positions`
    kKernelSource,      // the same, at offsets into `symbols`
    kFunctions,         // that match `text`
    kInlinedInto,       // the hosts of what matches `text`
    kProbePoint,        // the instruction at the one of `positions`, as the only function's only point
    kExits,             // of the function there and of those that it jumps to, as the only function's points
  };
  Kind kind = Kind::kClose;
  SessionId session{};
  FileStamp stamp;
  std::string text;  // a glob; for kAttach the build ID, if it is known
  std::vector<uint64_t> positions;
  std::vector<uint64_t> rule_positions;
  std::vector<std::string> symbols;
};

// Why a file gives less than it might.
enum class Flaw : uint8_t {
  kNone,
  kStripped,
  kTruncated,
  kSourceTooLarge,
  kUnknownTables,
  // With these it gives nothing.
  kNotElf,
  kChanged,
  kForbidden,
  // Only the daemon finds these.
  kGone,
  kHung,
  kCrashed,
  kNoReader,
};
inline bool IsFatal(Flaw flaw) { return flaw >= Flaw::kNotElf; }

struct NamedRange {
  elf::SourceRow row;       // the outermost frame has its name, if there is one
  uint64_t function = 0;    // its start
  bool has_source = false;  // kSource may tell more
  std::string build;        // ElfFile::Build
};

// A debug file for the daemon to look for, after which it repeats the request.
struct WantedFile {
  enum class Kind : uint8_t { kNone, kSeparate, kShared };
  Kind kind = Kind::kNone;
  std::string build_id;
  std::string link;
};

struct Reply {
  WantedFile wanted;
  Flaw flaw = Flaw::kNone;
  std::string build_id;
  std::string missing_id;  // the build ID of a debug file that would help, and was not found
  std::vector<elf::UnwindRow> rules;
  std::vector<NamedRange> names;
  std::vector<elf::SourceRow> sources;  // for kKernelSource, one for each position
  elf::InlineDigest digest;             // may replace `sources`, and then no more need be asked
  elf::FunctionMatches matches;
  elf::Exports exports;
  int64_t cpu_ns = 0;  // the reader's own, so far
  uint64_t memory_bytes = 0;
};

inline constexpr size_t kMaxDescriptors = 16;
inline constexpr size_t kMaxPacketSize = 60 * kKiB;
// A reply is sent in packets that start with one of these.
inline constexpr char kMorePackets = '+';
inline constexpr char kLastPacket = '.';
inline constexpr size_t kMaxReplySize = 6 * kMiB;

std::string Encode(const Request& request);
std::string Encode(const Reply& reply);
std::string Encode(const elf::UnwindRule& rule);
std::optional<Request> DecodeRequest(std::string_view bytes);
// A reader may have been taken over by the file that it read: this accepts only what is safe to use.
std::optional<Reply> DecodeReply(std::string_view bytes);

// Never blocks. False if the socket is full or closed.
bool SendRequest(int socket, const Request& request, std::span<const int> descriptors = {});

}  // namespace profd::reader
