#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "daemon/store/block_file.h"
#include "daemon/store/block_folder.h"

namespace profd::store {

struct WindowFilter {
  TimeRange range{WallTime::min(), WallTime::max()};  // windows that overlap it
  WindowId skip_from = 0;                             // but none with ids from here up to `skip_until`
  WindowId skip_until = 0;
  int min_level = 0;
  SampleTypes types = kAllTypes;  // of the samples to read
  EventKinds events = kAllEvents;
  bool stacks = true;  // without them, which is much faster, every stack is empty
  // If set, it removes threads from a profile that has nothing else, and most samples of those tasks are not read.
  std::function<void(Profile&)> select_threads;

  bool Matches(const WindowHead& window) const {
    return Overlap(window.activity.range, range) && window.level >= min_level &&
           (window.id < skip_from || window.id >= skip_until);
  }
};

// A block as it was when it was listed. It can be read for as long as it is held.
struct Block {
  WindowId id = 0;
  WindowId last_window = 0;
  int level = 0;
  TimeRange range;
  BlockFile file;
  std::shared_ptr<const std::function<BlockFile()>> old;  // in place of the file, while it is in a store of version 1

  BlockFile Open() const { return old ? (*old)() : file; }
};

// What last happened to the files.
struct Mishap {
  enum class Kind : uint8_t { kDamage, kDeletion };
  Kind kind;
  std::string message;
};

// The blocks of a store, in a folder or in memory. One thread makes the changes, each of which is atomic, and any may
// list and read. A failure has the code EPROTO if a newer profd wrote the store, and then nothing has been touched.
class WindowTable {
 public:
  // An empty `state_dir` keeps it in memory. A disk that cannot be written is no failure here.
  static Result<std::unique_ptr<WindowTable>> Open(const std::string& state_dir);

  // Adds a block, in place of any whose windows went into it. `durable` waits for the disk before those go.
  Result<> Put(WindowId id, std::string records, bool durable);
  // Whether a block is still there, and ends with this window.
  bool EndsWith(WindowId block, WindowId window) const;
  Result<> Append(const WindowHead& head, const std::string& record);
  Result<> Remove(WindowId block);

  // Sets aside the files in which damage was found, and writes again what they and deleted ones held.
  Result<> Mend();
  // Moves the blocks of a store of version 1 into the folder, if the disk has room. Until then they are read in place.
  Result<> Convert();
  // Makes the folder too, which Mend expects to find.
  Result<> CheckWritable() const;

  // Oldest first.
  std::vector<Block> Blocks() const;
  std::vector<Activity> Activities(const WindowFilter& filter);
  // For any thread. The block ends at `offset` once Mend has run.
  void NoteDamage(const Block& block, size_t offset, const Error& error);
  bool HasDamage() const;
  // The stretches within which damage has cost windows, as found since Open. A start that is not known is the epoch.
  std::vector<TimeRange> Losses() const;

  const std::optional<Mishap>& mishap() const { return mishap_; }

 private:
  struct Damage {
    size_t offset = 0;
    std::string cause;
  };

  Result<> TakeInNewFiles();
  TimeRange GapAfter(WindowId block) const;
  Result<> OpenOldStore();
  Result<> SetAside(const Block& block, const Damage& damage);
  Result<> Restore(Block block);
  bool Covers(WindowId window) const;
  Result<> Install(Block block);
  void Forget(WindowId block);

  std::optional<BlockFolder> folder_;
  std::optional<bool> old_store_damaged_;  // set while there is one
  std::optional<Mishap> mishap_;

  mutable std::mutex mutex_;  // the changing thread needs it for `blocks_` only to change them
  std::map<WindowId, Block> blocks_;
  std::map<WindowId, Damage> damage_;
  std::vector<TimeRange> losses_;
};

}  // namespace profd::store
