#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <map>
#include <set>

#include "daemon/symbols/debuginfod.h"
#include "daemon/symbols/known_file.h"
#include "daemon/symbols/reader_pool.h"

namespace profd::symbols {

// The life of each file: it is recognised, opened, asked about, closed when idle, and forgotten when memory is short.
class KnownFiles : public Binaries {
 public:
  KnownFiles(BinaryOptions options, Dictionary& names);
  bool usable() const { return wakeups_.usable(); }

  BinaryId Open(const MappedFile& mapping) override;
  BinaryId OpenKernelDebugFile(const std::vector<std::string>& paths, std::string_view build_id) override;
  void Offer(BinaryId id, const MappedFile& mapping) override;

  int fd() const override { return wakeups_.fd(); }
  void Poll(MonoTime now) override;
  void Flush() override;

  ReaderUsage Usage() const override { return pool_.Usage(); }
  size_t MemoryBytes() const override { return cache_.MemoryBytes() + file_bytes_; }
  void ForgetNames() override { cache_.ForgetCollectorNames(); }

 protected:
  KnownFile* Find(BinaryId id) const {
    const auto found = files_.find(id);
    return found == files_.end() ? nullptr : found->second.get();
  }
  bool WasForgotten(BinaryId id) const { return id != BinaryId::kNone && id <= last_id_ && !files_.contains(id); }
  // Whether `questions` may take another. If so, the next Flush sends it.
  bool Admit(BinaryId id, KnownFile& file, KnownFile::Questions& questions);

  const BinaryOptions& options() const { return options_; }
  MonoTime now() const { return now_; }  // of the last Poll
  AnswerCache& cache() { return cache_; }
  ReaderPool& pool() { return pool_; }

 private:
  struct Opened;

  KnownFile& Add(BinaryId id, const FileOrigin& origin);
  void StartOpening(BinaryId id, KnownFile& file);
  void OnOpened(BinaryId id, Opened& opened);
  void OnOutcome(ReaderPool::Outcome& outcome);
  void OnFetched(const DebugFetcher::Outcome& outcome);
  void Fail(BinaryId id, KnownFile& file, reader::Flaw flaw);
  // False when the file needs no more attention.
  bool Advance(BinaryId id, KnownFile& file);
  void Close(BinaryId id, KnownFile& file);
  void Forget(BinaryId id);
  void CloseIdle();
  void Evict();

  BinaryOptions options_;
  Wakeups wakeups_;
  BlockingJobs jobs_{kFileJobs};
  ReaderPool pool_{options_, jobs_, wakeups_};
  DebugFetcher fetcher_{options_, wakeups_};
  std::shared_ptr<ChangeWatcher> watcher_ = std::make_shared<ChangeWatcher>();
  AnswerCache cache_;
  boost::unordered_flat_map<BinaryId, std::unique_ptr<KnownFile>, std::hash<BinaryId>> files_;
  std::map<KnownFile::Key, BinaryId> latest_;
  std::set<BinaryId> held_;
  std::set<BinaryId> waiting_;  // being opened, or with questions to send
  BinaryId last_id_ = BinaryId::kNone;
  size_t file_bytes_ = 0;
  bool grown_ = false;  // since the last count of file_bytes_
  MonoTime now_ = MonoNow();
  MonoTime tidied_at_;
  MonoTime tick_until_;
};

}  // namespace profd::symbols
