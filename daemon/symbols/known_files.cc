#include "daemon/symbols/known_files.h"

#include "daemon/reader/answers.h"
#include "daemon/symbols/flaw.h"

namespace profd::symbols {
namespace {

// An open file keeps its mount busy and, if it was deleted, its disk space.
constexpr Duration kCloseFileAfter = std::chrono::seconds(20);
constexpr Duration kCloseSourceAfter = std::chrono::seconds(10);
constexpr Duration kOpeningDeadline = std::chrono::seconds(10);
constexpr Duration kTidyPeriod = std::chrono::milliseconds(900);
constexpr Duration kWaitForFetch = std::chrono::seconds(5);
// A new file may be a runtime, which has no script frames until the collector has read a stack in it. Ticks make it
// read.
constexpr Duration kTickAfterNewFile = std::chrono::seconds(1);
constexpr size_t kMaxHeldFiles = 768;
constexpr size_t kMaxOpenQuestions = 8192;

MonoTime RetryTime(reader::Flaw flaw, MonoTime now) {
  if (flaw == reader::Flaw::kNotElf || flaw == reader::Flaw::kChanged) return MonoTime::max();
  if (flaw == reader::Flaw::kCrashed) return now + std::chrono::minutes(10);
  return now + std::chrono::seconds(flaw == reader::Flaw::kNoReader ? 5 : 60);
}

}  // namespace

struct KnownFiles::Opened {
  Result<HeldFile> held = FailErrno("open", ENOENT);
  std::shared_ptr<const ChangeWatcher::Watch> watch;
  MonoTime at;
  size_t kernel_paths_missing = 0;
};

KnownFiles::KnownFiles(BinaryOptions options, Dictionary& names) : options_(std::move(options)), cache_(names) {
  wakeups_.Watch(jobs_.fd());
}

KnownFile& KnownFiles::Add(BinaryId id, const FileOrigin& origin) {
  grown_ = true;
  files_[id] = std::make_unique<KnownFile>(KnownFile{.key = KnownFile::KeyOf(origin),
                                                     .path = origin.path,
                                                     .inode_generation = origin.mapping.inode_generation,
                                                     .origins = {origin},
                                                     .first_mapped_at = origin.mapping.mapped_at,
                                                     .used_at = now_});
  return *files_[id];
}

BinaryId KnownFiles::Open(const MappedFile& mapping) {
  FileOrigin origin(mapping);
  BinaryId& id = latest_[KnownFile::KeyOf(origin)];
  KnownFile* file = Find(id);
  if (file == nullptr || !file->IsContentOf(mapping)) {
    id = last_id_ = static_cast<BinaryId>(Index(last_id_) + 1);
    file = &Add(id, origin);
    tick_until_ = std::max(now_, MonoNow()) + kTickAfterNewFile;
  } else {
    file->used_at = now_;
    file->Remember(std::move(origin));
    if (file->inode_generation == 0) file->inode_generation = mapping.inode_generation;
    if (file->tables.flaw == reader::Flaw::kGone) file->tables.retry_at = {};
  }
  if (!file->held && now_ >= file->tables.retry_at) StartOpening(id, *file);
  return id;
}

BinaryId KnownFiles::OpenKernelDebugFile(const std::vector<std::string>& paths, std::string_view build_id) {
  if (paths.empty() || build_id.empty()) return BinaryId::kNone;
  last_id_ = static_cast<BinaryId>(Index(last_id_) + 1);
  KnownFile& file = Add(last_id_, FileOrigin({.path = paths.front()}));
  file.kernel_paths = paths;
  file.build_id = build_id;
  return last_id_;
}

void KnownFiles::Offer(BinaryId id, const MappedFile& mapping) {
  if (WasForgotten(id)) return StartOpening(id, Add(id, FileOrigin(mapping)));
  KnownFile* file = Find(id);
  if (file != nullptr && file->Remember(FileOrigin(mapping)) && file->tables.flaw == reader::Flaw::kGone)
    file->tables.retry_at = {};
}

void KnownFiles::StartOpening(BinaryId id, KnownFile& file) {
  if (file.opening_since != MonoTime()) return;
  file.opening_since = std::max(now_, MonoNow());
  file.new_origin = false;
  waiting_.insert(id);
  auto job = [this, id, origins = file.origins, paths = file.kernel_paths,
              watcher = file.stamp ? nullptr : watcher_]() -> BlockingJobs::Completion {
    const auto opened = std::make_shared<Opened>();
    opened->at = MonoNow();
    for (const std::string& path : paths) {
      opened->held = HoldPath(path);
      if (opened->held) break;
      ++opened->kernel_paths_missing;
    }
    for (const FileOrigin& origin : origins) {
      if (paths.empty() && !opened->held) opened->held = HoldMappedFile(origin);
    }
    // A change between opening and watching shows in the stamp, which the reader checks.
    if (opened->held && watcher && !opened->held->remote) opened->watch = watcher->Add(opened->held->handle.get());
    return [this, id, opened] { OnOpened(id, *opened); };
  };
  if (jobs_.Submit(std::get<0>(file.key), std::move(job))) return;
  file.opening_since = {};
  Fail(id, file, reader::Flaw::kHung);
}

void KnownFiles::OnOpened(BinaryId id, Opened& opened) {
  KnownFile* file = Find(id);
  if (file == nullptr) return;
  file->opening_since = {};
  if (!opened.held) return file->new_origin ? StartOpening(id, *file) : Fail(id, *file, FlawOf(opened.held.error()));
  if (!file->kernel_paths.empty()) {
    file->kernel_paths.erase(file->kernel_paths.begin(), file->kernel_paths.begin() + opened.kernel_paths_missing);
  } else if (file->stamp) {
    opened.held->stamp = *file->stamp;
  } else {
    // A later process may have led to what was written after the first had run.
    const bool through_first = opened.held->origin.mapping.mapped_at == file->first_mapped_at;
    if (opened.held->written_at > file->first_mapped_at && !through_first)
      return Fail(id, *file, reader::Flaw::kChanged);
    file->stamp = opened.held->stamp;
    file->opened_at = opened.at;
    file->written_at = opened.held->written_at;
    file->watch = std::move(opened.watch);
  }
  if (reader::IsFatal(file->tables.flaw)) file->tables.flaw = reader::Flaw::kNone;
  file->tables.retry_at = {};
  file->held = std::make_shared<const HeldFile>(std::move(*opened.held));
  file->tables.used_at = now_;
  held_.insert(id);
}

void KnownFiles::Fail(BinaryId id, KnownFile& file, reader::Flaw flaw) {
  Close(id, file);
  file.tables.flaw = flaw;
  file.tables.retry_at = RetryTime(flaw, now_);
}

void KnownFiles::Close(BinaryId id, KnownFile& file) {
  pool_.Close(id);
  file.tables.Drop();
  file.source.Drop();
  held_.erase(id);
  if (!file.held) return;
  // The last reference to a deleted file frees its blocks, and the last to a detached mount writes it out.
  const uint64_t device = file.held->device;
  jobs_.Submit(device, [held = std::move(file.held)] { return BlockingJobs::Completion(); });
}

bool KnownFiles::Admit(BinaryId id, KnownFile& file, KnownFile::Questions& questions) {
  if (now_ < std::max(file.tables.retry_at, questions.retry_at) || questions.size() >= kMaxOpenQuestions) return false;
  if (questions.waiting_since == MonoTime()) questions.waiting_since = std::max(now_, MonoNow());
  questions.used_at = file.tables.used_at = now_;
  waiting_.insert(id);
  return true;
}

bool KnownFiles::Advance(BinaryId id, KnownFile& file) {
  if (file.opening_since != MonoTime()) {
    if (now_ - file.opening_since < kOpeningDeadline) return true;
    // It stays "being opened", so that no other thread is lost to it.
    Fail(id, file, reader::Flaw::kHung);
    return false;
  }
  if (file.tables.size() + file.source.size() == 0) return false;
  if (!file.held) {
    StartOpening(id, file);
    return true;
  }
  for (KnownFile::Questions* questions : {&file.tables, &file.source}) {
    if (questions->asked || questions->size() == 0) continue;
    reader::Request request = questions->TakeRequest(questions == &file.source);
    if (questions == &file.tables && !file.exports_known) request.symbols = options_.wanted_exports;
    pool_.Ask(id, file.held, file.build_id, std::move(request));
  }
  return false;
}

void KnownFiles::Flush() {
  std::erase_if(waiting_, [&](BinaryId id) { return !Advance(id, *Find(id)); });
  if (pool_.busy()) pool_.Flush(std::max(now_, MonoNow()));
  wakeups_.SetTicking(pool_.busy() || !waiting_.empty() || now_ < tick_until_);
}

void KnownFiles::OnOutcome(ReaderPool::Outcome& outcome) {
  KnownFile* file = Find(outcome.binary);
  if (file == nullptr || !file->held) return;
  const reader::Reply& reply = outcome.reply;
  const bool source = reader::IsAboutSource(outcome.request.kind);
  KnownFile::Questions& questions = source ? file->source : file->tables;
  if (reader::IsFatal(reply.flaw) && file->kernel_paths.size() > 1) {
    file->kernel_paths.erase(file->kernel_paths.begin());
    return Close(outcome.binary, *file);
  }
  if (reader::IsFatal(reply.flaw) && !source) return Fail(outcome.binary, *file, reply.flaw);
  if (reply.flaw != reader::Flaw::kNone || !outcome.request.positions.empty()) questions.flaw = reply.flaw;
  if (reader::IsFatal(reply.flaw) || reply.flaw == reader::Flaw::kSourceTooLarge) {
    pool_.CloseSource(outcome.binary);
    questions.Drop();
    questions.retry_at = reader::IsFatal(reply.flaw) ? RetryTime(reply.flaw, now_) : MonoTime::max();
    return;
  }
  grown_ = true;
  if (!source && !std::exchange(file->exports_known, true) && !reply.exports.symbols.empty()) {
    file->exports = std::make_shared<const elf::Exports>(reply.exports);
  }
  cache_.Store(outcome.request, reply, file->module(), file->answers);
  // They were asked for again while the reader had them, or a neighbour's row covers them.
  const FileAnswers& answers = file->answers;
  std::erase_if(questions.rules, [&](uint64_t offset) { return answers.rules.Find(offset) != nullptr; });
  std::erase_if(questions.positions, [&](uint64_t offset) {
    return source ? answers.digest || answers.sources.Find(offset) != nullptr : answers.names.Find(offset) != nullptr;
  });
  std::erase_if(questions.kernel_positions, [&](const auto& each) { return answers.kernel_sources.contains(each); });
  questions.asked = false;
  questions.waiting_since = questions.size() > 0 ? now_ : MonoTime();
  waiting_.insert(outcome.binary);
  if (source && answers.digest) pool_.CloseSource(outcome.binary);
  file->build_id = reply.build_id;
  // A debug file may have been installed since the file was last open.
  if (!questions.missing_id.empty() && reply.missing_id.empty()) file->answers.ForgetFrames();
  questions.missing_id = reply.missing_id;
  const bool worth_fetching = source || reply.flaw == reader::Flaw::kStripped;
  if (worth_fetching && file->fetching_until == MonoTime() && fetcher_.Fetch(reply.missing_id, now_)) {
    file->fetching_until = now_ + kWaitForFetch;
  }
}

void KnownFiles::OnFetched(const DebugFetcher::Outcome& outcome) {
  for (const auto& [id, file] : files_) {
    if (file->tables.missing_id != outcome.build_id && file->source.missing_id != outcome.build_id) continue;
    file->fetching_until = {};
    if (!outcome.fetched) continue;
    pool_.Close(id);
    file->tables.Drop();
    file->source.Drop();
    file->answers.ForgetFrames();
  }
}

void KnownFiles::Poll(MonoTime now) {
  now_ = std::max({now_, now, MonoNow()});  // the collector's time may lag, and deadlines must not
  const bool tidy = now_ - tidied_at_ >= kTidyPeriod || held_.size() > kMaxHeldFiles;
  if (tidy) {
    tidied_at_ = now_;
    CloseIdle();
    Evict();  // before the answers, so that each is used once at least
  }
  if (wakeups_.Take() || tidy) {
    jobs_.Poll();
    for (ReaderPool::Outcome& outcome : pool_.Poll(now_)) OnOutcome(outcome);
    if (const auto fetched = fetcher_.Poll(now_)) OnFetched(*fetched);
  }
  Flush();
}

void KnownFiles::CloseIdle() {
  std::vector<std::pair<MonoTime, BinaryId>> idle;
  for (const BinaryId id : held_) {
    KnownFile& file = *Find(id);
    if (file.source.waiting_since != MonoTime()) continue;
    if (now_ - file.source.used_at > kCloseSourceAfter) pool_.CloseSource(id);
    if (file.tables.waiting_since == MonoTime()) idle.emplace_back(file.tables.used_at, id);
  }
  std::ranges::sort(idle);
  for (const auto& [used_at, id] : idle) {
    if (now_ - used_at <= kCloseFileAfter && held_.size() <= kMaxHeldFiles * 3 / 4) break;
    Close(id, *Find(id));
  }
}

void KnownFiles::Forget(BinaryId id) {
  KnownFile& file = *Find(id);
  Close(id, file);
  if (const auto latest = latest_.find(file.key); latest != latest_.end() && latest->second == id)
    latest_.erase(latest);
  waiting_.erase(id);
  files_.erase(id);
}

void KnownFiles::Evict() {
  if (!std::exchange(grown_, false)) return;
  const size_t limit = options_.memory.For(budget::Use::kBinaryCaches);
  // Rules and frames are shared, so they go all at once.
  if (cache_.MemoryBytes() > limit / 2) {
    for (const auto& [id, file] : files_) file->answers = {.digest = std::move(file->answers.digest)};
    cache_.Clear();
  }
  file_bytes_ = 0;
  for (const auto& [id, file] : files_) file_bytes_ += file->MemoryBytes();
  if (MemoryBytes() <= limit) return;
  std::vector<std::pair<MonoTime, BinaryId>> by_use;
  for (const auto& [id, file] : files_) by_use.emplace_back(file->used_at, id);
  std::ranges::sort(by_use);
  for (const auto& [used_at, id] : by_use) {
    if (MemoryBytes() <= limit * 3 / 4) break;
    KnownFile& file = *Find(id);
    file_bytes_ -= file.MemoryBytes();
    // Nothing would offer a kernel's file again, and samples may be waiting for one that was just used.
    if (file.kernel_paths.empty() && now_ - used_at > 2 * kTidyPeriod) {
      Forget(id);
    } else {
      file.answers = {};
      file_bytes_ += file.MemoryBytes();
    }
  }
}

}  // namespace profd::symbols
