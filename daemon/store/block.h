#pragma once

#include <bitset>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "daemon/store/block_names.h"
#include "profd/base/result.h"
#include "profd/profile/reduce.h"

// A block is a run of windows that share a dictionary. Each window carries only the names that are new in its block,
// so it is stored once and never rewritten, and reading it takes the names of all before it.
namespace profd::store {

inline constexpr int kStoreVersion = 2;

struct Table;

using SampleTypes = std::bitset<kSampleTypes.size()>;
inline constexpr SampleTypes kAllTypes{~0ULL};

// The parts are apart so that a reader takes only those that it needs.
struct EncodedWindow {
  std::string stacks;
  std::string names;
  std::string amounts;
};

// A sample's key, in which the labels are one number, as thousands of stacks share them.
struct StoredKey {
  uint32_t labels = 0;
  StackId stack{};
  StackId waker_stack{};
  bool operator==(const StoredKey&) const = default;
};

// In terms of its block's dictionary.
struct DecodedWindow {
  ProfileInfo info;
  std::vector<uint32_t> keys;
  std::vector<Amount> amounts;  // of each of those
  std::vector<ThreadRow> threads;
  std::vector<Event> events;  // whose keys are as those above
};

class BlockWriter {
 public:
  explicit BlockWriter(EventKinds kept = kStalls | kLives) : kept_(kept) {}

  EncodedWindow Encode(const Profile& window);
  size_t MemoryBytes() const;

 private:
  uint32_t KeyNumber(const SampleKey& key, Importer& labels, Importer& stacks);
  void EncodeSamples(const Profile& window, Importer& labels, Importer& stacks, std::string& part);
  void EncodeEvents(const Events& events, Importer& labels, Importer& stacks, std::string& part);
  void EncodeThreads(const Profile& window, Importer& labels, std::string& part);
  void EncodeInfo(const ProfileInfo& info, std::string& part);
  std::string EncodeNewNames();
  std::string EncodeNewStacks();

  EventKinds kept_;
  Dictionary names_;   // tasks, and the texts of labels
  Dictionary stacks_;  // and their frames and texts
  Interner<uint32_t, SampleKey> labels_;
  Interner<uint32_t, StoredKey> keys_;
  boost::unordered_flat_map<uint32_t, StackId> stack_by_callers_;  // by the hash of each run of outermost frames
  struct {
    size_t names = 1, tasks = 1, labels = 1, keys = 1, stack_names = 1, frames = 1, stacks = 1;
  } written_;
};

// Trusts nothing that it reads: a failure has the code EBADMSG. After one, only the sum can still be taken.
class BlockReader {
 public:
  // Without stacks, samples that differ in nothing else become one.
  explicit BlockReader(int version = kStoreVersion, bool with_stacks = true, bool with_samples = true)
      : version_(version), with_stacks_(with_stacks), with_samples_(with_samples) {}

  // Adds a window's names. Without amounts, that is all.
  Result<DecodedWindow> Read(const EncodedWindow& window);

  bool with_stacks() const { return with_stacks_; }
  const BlockNames& names() const { return names_; }
  // Whether it has passed over a table, column or name that only a later profd knows.
  bool skipped() const { return skipped_; }

  void AddToSum(const DecodedWindow& window, EventKinds events = kAllEvents);
  // Drops the samples of the tasks that `select_threads` removes, but for those that may be another task's work.
  void NarrowSum(const std::function<void(Profile&)>& select_threads);
  // Adds the windows that were passed to AddToSum since the last call.
  void MoveSumTo(Profile& to, const Reduction& reduction = {}, SampleTypes types = kAllTypes);

 private:
  using Strings = std::vector<StringId>;  // by their number in a part

  void AddStrings(std::string_view part, Strings& strings);
  std::vector<Table> TablesOf(std::string_view part, const Strings& strings) const;
  std::string_view Text(const Strings& strings, const Table& table, std::string_view column, int64_t value) const;
  template <typename Owner, size_t N>
  void ReadLabels(Table& table, const std::array<Label<Owner>, N>& labels, const Strings& strings,
                  std::span<Owner> rows);
  void NoteSkipped(const std::vector<Table>& tables);
  int64_t Count(int64_t value);

  void ReadStacks(std::vector<Table>& tables, const Strings& strings);
  void ReadNames(std::vector<Table>& tables);
  void ReadLabelSets(Table& table);
  void ReadKeys(Table& table);
  void ReadSamples(Table& table, DecodedWindow& window);
  void ReadThreads(Table& table, Table& counters, DecodedWindow& window);
  void ReadEvents(Table& table, DecodedWindow& window);
  SampleKey KeyOf(const StoredKey& stored) const;
  void ReadInfo(std::vector<Table>& tables, ProfileInfo& info);

  int version_;
  bool with_stacks_;
  bool with_samples_;  // and threads
  bool skipped_ = false;
  BlockNames names_;
  Strings strings_{StringId::kEmpty};
  Strings stack_strings_{StringId::kEmpty};
  std::vector<SampleKey> labels_{1};
  std::vector<bool> of_unknown_type_{false};  // by labels
  std::vector<StoredKey> keys_{1};
  double magnitude_ = 0;  // of all the amounts read, which keeps their sums from overflowing

  struct {
    ProfileInfo info;
    std::vector<Amount> amounts;   // by key, or without stacks by labels
    std::vector<uint32_t> gauges;  // places in `amounts` that the next window replaces
    std::vector<ThreadRow> threads;
    Events events;
    std::vector<size_t> rows;  // by task: its place in `threads`, from 1
  } sum_;
};

}  // namespace profd::store
