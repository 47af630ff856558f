#include "daemon/symbols/reader_pool.h"

#include "daemon/reader/answers.h"
#include "daemon/symbols/debug_search.h"
#include "daemon/symbols/flaw.h"

namespace profd::symbols {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr Duration kReaderPatience = milliseconds(400);
constexpr Duration kTablesDeadline = seconds(15);
constexpr Duration kSourceDeadline = seconds(60);
constexpr Duration kPauseAfterFailedStart = seconds(5);
constexpr int kMaxReaderDeaths = 2;
constexpr int kMaxWantedFiles = 2;

}  // namespace

ReaderPool::ReaderPool(const BinaryOptions& options, BlockingJobs& jobs, Wakeups& wakeups)
    : options_(std::make_shared<const BinaryOptions>(options)), jobs_(jobs), wakeups_(wakeups) {
  if (options.standing_reader) SharedReader(lanes_[0], /*source=*/false, MonoNow());
}

void ReaderPool::Ask(BinaryId binary, std::shared_ptr<const HeldFile> file, const std::string& build_id,
                     reader::Request request) {
  const Key key{binary, reader::IsAboutSource(request.kind)};
  Session& session = sessions_[key];
  session.file = std::move(file);
  session.build_id = build_id;
  session.request = std::move(request);
  active_.insert(key);
}

void ReaderPool::Close(BinaryId binary) {
  Close(Key{binary, false});
  CloseSource(binary);
}

void ReaderPool::CloseSource(BinaryId binary) { Close(Key{binary, true}); }

void ReaderPool::Close(Key key) {
  const auto found = sessions_.find(key);
  if (found == sessions_.end()) return;
  Detach(found->second);
  sessions_.erase(found);
  active_.erase(key);
  std::erase_if(outcomes_, [&](const Outcome& each) {
    return each.binary == key.binary && reader::IsAboutSource(each.request.kind) == key.source;
  });
}

void ReaderPool::Detach(Session& session) {
  if (session.reader != nullptr) session.reader->Close(session.id);
  keys_.erase(std::exchange(session.id, reader::SessionId::kNone));
  session.reader = nullptr;
  session.state = Session::State::kDetached;
  session.since = {};
  session.files_wanted = 0;
}

void ReaderPool::Fail(Key key, reader::Flaw flaw) {
  const bool active = active_.contains(key);
  reader::Request request = std::move(sessions_.at(key).request);
  Close(key);
  if (active) outcomes_.push_back({key.binary, std::move(request), {.flaw = flaw}});
}

ReaderLink* ReaderPool::SharedReader(Lane& lane, bool source, MonoTime now) {
  std::unique_ptr<ReaderLink>& reader = lane.shared;
  if (!reader && now >= no_start_before_) {
    const size_t memory = options_->memory.For(source ? budget::Use::kSourceReader : budget::Use::kTableReader);
    if (auto started = ReaderLink::Start(options_->lines, memory, wakeups_, now)) {
      reader = std::move(*started);
    } else {
      no_start_before_ = now + kPauseAfterFailedStart;
    }
  }
  return reader.get();
}

void ReaderPool::AskAboutCode(reader::Request request, RuleCallback answer) {
  const reader::SessionId id = request.session = reader::SessionId{++last_session_};
  code_questions_[id] = {std::move(request), std::move(answer)};
}

void ReaderPool::SendCodeQuestions(MonoTime now) {
  std::erase_if(code_questions_, [&](auto& each) {
    CodeQuestion& question = code_questions_.at(each.first);
    if (question.reader != nullptr) return false;
    ReaderLink* reader = SharedReader(lanes_[0], /*source=*/false, now);
    if (reader == nullptr) question.answer(std::nullopt);
    if (reader != nullptr && reader->Send(question.request, now)) question.reader = reader;
    return reader == nullptr;
  });
}

void ReaderPool::Attach(Key key, Session& session, MonoTime now) {
  session.reader = SharedReader(LaneOf(key, session), key.source, now);
  if (session.reader == nullptr) return Fail(key, reader::Flaw::kNoReader);
  session.id = reader::SessionId{++last_session_};
  keys_[session.id] = key;
  const auto open = [file = session.file] {
    std::vector<UniqueFd> files;
    if (UniqueFd opened = OpenForReading(file->handle.get())) files.push_back(std::move(opened));
    return files;
  };
  SendFiles(session, {.kind = reader::Request::Kind::kAttach, .stamp = session.file->stamp, .text = session.build_id},
            open, now);
}

// Only the job's thread ever has a readable descriptor, as even closing one can hang.
void ReaderPool::SendFiles(Session& session, reader::Request request, std::function<std::vector<UniqueFd>()> open,
                           MonoTime now) {
  session.state = Session::State::kAttaching;
  session.since = now;
  request.session = session.id;
  jobs_.Submit(session.file->device,
               [this, request = std::move(request), open = std::move(open),
                socket = session.reader->socket()]() -> BlockingJobs::Completion {
                 const std::vector<UniqueFd> files = open();
                 const bool failed = request.kind == reader::Request::Kind::kAttach && files.empty();
                 const reader::Flaw flaw = failed ? FlawOf({.code = errno}) : reader::Flaw::kNone;
                 std::vector<int> numbers(files.size());
                 std::ranges::transform(files, numbers.begin(), &UniqueFd::get);
                 const bool sent = files.empty() || reader::SendRequest(socket->get(), request, numbers);
                 return [this, id = request.session, flaw, sent] {
                   const auto key = keys_.find(id);
                   if (key == keys_.end()) return;
                   if (flaw != reader::Flaw::kNone) return Fail(key->second, flaw);
                   Session& attached = sessions_.at(key->second);
                   attached.state = Session::State::kAttached;
                   if (sent) return;
                   Detach(attached);
                   attached.since = MonoNow() + Wakeups::kTick / 2;
                 };
               });
}

void ReaderPool::Flush(MonoTime now) {
  SendCodeQuestions(now);
  for (auto next = active_.begin(); next != active_.end();) {
    const Key key = *next++;
    Session& session = sessions_.at(key);
    if (session.state == Session::State::kDetached && now >= session.since) {
      Attach(key, session, now);
    } else if (session.state == Session::State::kAttaching && now - session.since > kTablesDeadline) {
      Fail(key, reader::Flaw::kHung);
    } else if (session.state == Session::State::kAttached) {
      session.request.session = session.id;
      if (session.reader->Send(session.request, now)) session.state = Session::State::kAsked;
    }
  }
}

void ReaderPool::OnAnswer(ReaderLink::Answer answer, MonoTime now) {
  if (const auto question = code_questions_.extract(answer.session)) {
    const std::vector<elf::UnwindRow>& rows = answer.reply.rules;
    return question.mapped().answer(rows.empty() ? std::nullopt : std::optional(rows.front().rule));
  }
  const auto found = keys_.find(answer.session);
  if (found == keys_.end()) return;
  const Key key = found->second;
  Session& session = sessions_.at(key);
  session.state = Session::State::kAttached;
  if (answer.reply.wanted.kind == reader::WantedFile::Kind::kNone) {
    session.deaths = 0;
    active_.erase(key);
    outcomes_.push_back({key.binary, std::exchange(session.request, {}), std::move(answer.reply)});
  } else if (++session.files_wanted > kMaxWantedFiles) {
    Fail(key, reader::Flaw::kCrashed);
  } else {
    const auto open = [wanted = answer.reply.wanted, file = session.file, options = options_] {
      return OpenDebugCandidates(wanted, file->origin, *options);
    };
    SendFiles(session, {.kind = reader::Request::Kind::kAttachCandidates}, open, now);
  }
}

void ReaderPool::End(std::unique_ptr<ReaderLink>& reader) {
  if (!reader) return;
  for (auto& [key, session] : sessions_) {
    if (session.reader == reader.get()) Detach(session);
  }
  std::erase_if(code_questions_, [&](const auto& each) {
    if (each.second.reader == reader.get()) each.second.answer(std::nullopt);
    return each.second.reader == reader.get();
  });
  ended_.cpu += reader->cpu();
  reader.reset();
}

void ReaderPool::Tend(std::unique_ptr<ReaderLink>& reader, bool source, MonoTime now) {
  if (!reader) return;
  while (std::optional<ReaderLink::Answer> answer = reader->Receive(now)) OnAnswer(std::move(*answer), now);
  const bool late = reader->WorkingFor(now) > (source ? kSourceDeadline : kTablesDeadline);
  const auto is_its = [&](const auto& each) { return each.second.reader == reader.get(); };
  const bool stands = options_->standing_reader && reader == lanes_[0].shared;
  if (reader->dead() || late) {
    ++ended_.restarts;
    if (!reader->greeted()) no_start_before_ = now + kPauseAfterFailedStart;
    // The first death may be anyone's doing, such as the OOM killer's.
    const auto blamed = keys_.find(reader->working_on());
    if (blamed != keys_.end() && (late || ++sessions_.at(blamed->second).deaths == kMaxReaderDeaths)) {
      Fail(blamed->second, late ? reader::Flaw::kHung : reader::Flaw::kCrashed);
    }
    End(reader);
  } else if (!stands && std::ranges::none_of(sessions_, is_its) && std::ranges::none_of(code_questions_, is_its)) {
    End(reader);
  } else {
    reader->SendCloses(now);
  }
}

void ReaderPool::SetAsideIfSlow(Lane& lane, MonoTime now) {
  ReaderLink* reader = lane.shared.get();
  if (reader == nullptr || !reader->greeted() || reader->WorkingFor(now) < kReaderPatience) return;
  const auto is_other = [&](const Session& each) { return each.reader == reader && each.id != reader->working_on(); };
  if (std::ranges::none_of(active_, [&](Key key) { return is_other(sessions_.at(key)); })) return;
  // One is enough where files are merely large. Should a second hang, it waits for the deadline of the first.
  if (lane.set_aside && lane.set_aside->busy()) return;
  End(lane.set_aside);
  for (auto& [key, session] : sessions_) {
    if (is_other(session)) Detach(session);
  }
  lane.set_aside = std::move(lane.shared);
}

std::vector<ReaderPool::Outcome> ReaderPool::Poll(MonoTime now) {
  for (size_t i = 0; i < lanes_.size(); ++i) {
    Tend(lanes_[i].shared, /*source=*/i >= 2, now);
    Tend(lanes_[i].set_aside, /*source=*/i >= 2, now);
    SetAsideIfSlow(lanes_[i], now);
  }
  Flush(now);
  ChildProcess::ReapKilled();
  return std::exchange(outcomes_, {});
}

ReaderUsage ReaderPool::Usage() const {
  ReaderUsage usage = ended_;
  for (const Lane& lane : lanes_) {
    for (const ReaderLink* reader : {lane.shared.get(), lane.set_aside.get()}) {
      if (reader == nullptr) continue;
      usage.cpu += reader->cpu();
      usage.memory_bytes += reader->memory_bytes();
    }
  }
  return usage;
}

}  // namespace profd::symbols
