#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "daemon/reader/elf/function_match.h"
#include "daemon/symbols/binaries.h"
#include "daemon/symbols/reader_pool.h"

namespace profd::symbols {

// Asks readers of its own where to probe. Each call blocks while they work. A file is opened once and then held, so it
// can be asked about after its process is gone. One with pid 0 is taken by its path alone.
class FunctionFinder {
 public:
  explicit FunctionFinder(std::string_view glob);

  // The functions whose short name, symbol or alias matches the glob.
  const Result<elf::FunctionMatches>& Find(const MappedFile& file) { return Open(file).matches; }
  // The same for another glob, which is looked up anew each time.
  Result<elf::FunctionMatches> Find(const MappedFile& file, std::string_view glob);
  // See elf::FollowExits.
  std::vector<elf::ProbePoint> ExitsFrom(const MappedFile& file, uint64_t file_offset);
  // Some of the functions that a matching one was inlined into. This searches DWARF, which is slow.
  std::vector<std::string> InlinedInto(const MappedFile& file);
  // The instruction there, unless it is unsafe to probe.
  std::optional<elf::ProbePoint> PointAt(const MappedFile& file, uint64_t file_offset);

 private:
  struct File {
    BinaryId id{};
    std::string path;
    std::shared_ptr<const HeldFile> held;
    Result<elf::FunctionMatches> matches;
  };

  File& Open(const MappedFile& mapped);
  Result<elf::FunctionMatches> Ask(const File& file, reader::Request request);
  std::vector<elf::ProbePoint> AskForPoints(const MappedFile& file, reader::Request::Kind kind, uint64_t file_offset);
  void Wait();

  std::string glob_;
  Wakeups wakeups_;
  BlockingJobs jobs_{kFileJobs};
  ReaderPool pool_;
  std::map<std::tuple<uint64_t, uint64_t, std::string>, File> files_;
};

}  // namespace profd::symbols
