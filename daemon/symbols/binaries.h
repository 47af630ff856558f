#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/budget/memory_budget.h"
#include "daemon/reader/elf/exports.h"
#include "daemon/reader/elf/unwind_rule.h"
#include "profd/base/clock.h"
#include "profd/base/result.h"
#include "profd/profile/dictionary.h"

namespace profd::symbols {

struct BinaryOptions {
  bool lines = false;  // keep file and line in frames
  std::vector<std::string> debug_directories = {"/usr/lib/debug"};
  std::vector<std::string> debuginfod_urls;
  std::string cache_directory;  // for what debuginfod fetches
  budget::MemoryBudget memory;
  std::vector<std::string> wanted_exports;  // for ExportsOf
  bool standing_reader = false;             // one is started at once and kept, so that no first answer waits for it
  bool operator==(const BinaryOptions&) const = default;
};

// Never reused, so a stale one is harmless.
enum class BinaryId : uint32_t { kNone };

// One executable mapping of a file, or of "[vdso]", in a process that may have exited by now.
struct MappedFile {
  int32_t pid = 0;
  int32_t tid = 0;  // a thread that was alive, as the main one may not be
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t device = 0;
  uint64_t inode = 0;
  uint64_t inode_generation = 0;  // 0 if unknown
  MonoTime mapped_at;
  std::string_view path;
  int32_t parent_pid = 0;  // if known: its root is the way into a container when the process has gone
};

template <typename T>
struct Lookup {
  bool pending = false;  // asked for: try again after the next Poll
  T value{};
  bool wants_mapping = false;  // the file was closed while idle: call Offer, if a mapping of it is at hand
  bool provisional = false;    // more may be known later, even if it is no longer worth waiting for
  bool generated = false;      // the file is no program, so its code was made at run time
  bool placeholder = false;    // nothing is known at present, so any earlier answer is better
};

using RuleCallback = std::function<void(std::optional<elf::UnwindRule>)>;

struct BinaryReport {
  std::string path;
  std::string problem;  // why it gives no names or no unwind rules
  std::string fix;
};

struct ReaderUsage {
  Duration cpu{};
  size_t memory_bytes = 0;
  int64_t restarts = 0;
};

// Unwind rules and names from other people's files: a cache in front of unprivileged reader processes.
// For the collector's thread alone, which no call ever blocks. No question stays pending past a deadline.
class Binaries {
 public:
  // Frames go into `names`, which outlives this object.
  static Result<std::unique_ptr<Binaries>> Create(BinaryOptions options, Dictionary& names);
  virtual ~Binaries() = default;

  // Call once for each mapping, and keep the answer. Starts opening the file unless it is known to be one that is open.
  virtual BinaryId Open(const MappedFile& file) = 0;

  // Names a process through which a file can be opened again, even if it has been deleted.
  virtual void Offer(BinaryId binary, const MappedFile& file) = 0;

  // Null if the file has no rule there. The rule is valid until the next Poll.
  virtual Lookup<const elf::UnwindRule*> RuleAt(BinaryId binary, uint64_t file_offset) = 0;
  // Innermost first, and never empty: while pending, the best that is known; with no name, one unnamed frame.
  // Valid until the next call on this object.
  virtual Lookup<std::span<const FrameId>> FramesAt(BinaryId binary, uint64_t file_offset) = 0;

  // Has a reader run elf::RuleOfFramelessCode. A later Poll or Flush calls `answer`.
  virtual void FindFramelessRule(std::string code, uint64_t offset, RuleCallback answer) = 0;

  // Null if the file has none of the wanted ones. They come with its first rule or name.
  virtual std::shared_ptr<const elf::Exports> ExportsOf(BinaryId binary) const = 0;

  // The first of `paths` that is a vmlinux or a module with this build ID, given in hexadecimal.
  virtual BinaryId OpenKernelDebugFile(const std::vector<std::string>& paths, std::string_view build_id) = 0;
  // Innermost first, ending in `symbol` itself. Empty if the file says nothing. Valid until the next call.
  virtual Lookup<std::span<const FrameId>> KernelFramesAt(BinaryId binary, std::string_view module,
                                                          std::string_view symbol, uint64_t offset) = 0;

  // Call Poll when fd() is readable, and about once a second. Flush sends the questions asked since the last one.
  virtual int fd() const = 0;
  virtual void Poll(MonoTime now) = 0;
  virtual void Flush() = 0;

  virtual BinaryReport Report(BinaryId binary) const = 0;
  virtual ReaderUsage Usage() const = 0;
  virtual size_t MemoryBytes() const = 0;
  // The dictionary is about to be emptied.
  virtual void ForgetNames() = 0;
};

}  // namespace profd::symbols
