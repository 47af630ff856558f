#include "daemon/collect/pipeline.h"

#include <malloc.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "profd/base/log.h"
#include "profd/profile/reduce.h"

namespace profd::collect {
namespace {

using budget::Use;

constexpr Duration kTick = std::chrono::seconds(1);
// Inlined script functions and their lines are read from the process, which a recorded command soon ends.
constexpr Duration kRecordingTick = std::chrono::milliseconds(50);
// Another CPU can be in the middle of writing a sample, and can be stopped there by a hypervisor.
constexpr Duration kLongestWrite = std::chrono::milliseconds(200);
constexpr Duration kWantedSweepSpacing = std::chrono::milliseconds(100);
constexpr Duration kMemoryCheckSpacing = std::chrono::milliseconds(100);
constexpr Duration kLeastStall = std::chrono::milliseconds(10);
constexpr size_t kMostBriefThreads = 1000;
constexpr size_t kBytesPerThread = 1024;  // its totals, its name and three samples, with room left for stacks

}  // namespace

Pipeline::Pipeline(CollectorOptions options, const Health& before, int wake, Output output)
    : options_(std::move(options)),
      wake_(wake),
      output_(std::move(output)),
      report_(before),
      memory_(budget::MemoryBudget(options_.memory_limit)),
      stalls_(options_.all_events),
      ledger_(options_.sampler.counters, options_.all_events ? SIZE_MAX : kMostBriefThreads) {}

Result<std::unique_ptr<Pipeline>> Pipeline::Start(const CollectorOptions& options, const Health& before, int wake,
                                                  Output output) {
  std::unique_ptr<Pipeline> self(new Pipeline(options, before, wake, std::move(output)));
  auto symbolizer = Symbolizer::Create(options);
  PROFD_TRY(symbolizer);
  self->symbolizer_ = std::move(*symbolizer);
  self->router_.emplace(*self->symbolizer_, self->ledger_, self->handlers_);
  if (options.sampler.slow_call != Duration()) self->router_->KeepOnlySlowCalls();
  auto sampler =
      sampler::Sampler::Start(options.sampler, self->symbolizer_->kernel(), options.memory_limit, *self->router_);
  PROFD_TRY(sampler);
  self->sampler_ = std::move(*sampler);
  self->accounting_ = {.samples_time = self->sampler_->event().IsClock(),
                       .interrupts_apart = self->sampler_->accounts_interrupt_time(),
                       .events = {std::max(options.sampler.certain_wait, kLeastStall), options.all_events}};
  self->rates_.emplace(*self->sampler_, self->options_);
  self->sweeper_.emplace(*self->sampler_, [wake] { eventfd_write(wake, 1); });
  self->clock_.emplace(WindowClock::Reading{});
  self->ledger_.MoveEdge(self->clock_->edge());
  self->Sweep();
  self->symbolizer_->owners().EndSlice();
  malloc_trim(0);
  return self;
}

// Spaced, as a sweep visits every thread and anyone may move their own processes.
MonoTime Pipeline::NextWantedSweep() const {
  return sampler_->sweep_wanted() ? last_sweep_ + kWantedSweepSpacing : MonoTime::max();
}

void Pipeline::Wait() const {
  MonoTime until = std::min(MonoNow() + (options_.all_events ? kRecordingTick : kTick), sampler_->KeepOutOfStep());
  if (!finishing_) until = std::min({until, rates_->next_change(), clock_->edge(), NextWantedSweep()});
  if (!ended_.empty()) until = std::min(until, ended_.front().deadline);
  std::vector<pollfd> watched = {{wake_, POLLIN}, {sampler_->fd(), POLLIN}};
  for (const int fd : symbolizer_->fds()) watched.push_back({fd, POLLIN});
  const auto timeout = std::chrono::ceil<std::chrono::milliseconds>(std::max(until - MonoNow(), Duration::zero()));
  poll(watched.data(), watched.size(), static_cast<int>(timeout.count()));
  eventfd_t ignored = 0;
  if (watched[0].revents != 0) eventfd_read(wake_, &ignored);
}

// Takes in the records up to now, and ends the window if that is due.
MonoTime Pipeline::Drain() {
  const MonoTime now = sampler_->Drain();
  symbolizer_->Poll(now);
  sampler_->HoldStackSweep(symbolizer_->user().Congested());
  if (!finishing_ && now >= clock_->edge()) EndSlice();
  return now;
}

void Pipeline::Step() {
  Wait();
  const MonoTime now = Drain();
  if (!finishing_) {
    if (NeedsRoom(now) || now >= NextWantedSweep()) EndSlice();
    if (accounting_.samples_time) rates_->Update(ThreadCpuTime() - cpu_for_clients_ + symbolizer_->readers().cpu, now);
  }
  PutOutReadySlices();
}

void Pipeline::Flush(std::function<void()> done) {
  Drain();
  const Duration cpu_before = ThreadCpuTime();
  EndSlice(std::move(done));
  cpu_for_clients_ += ThreadCpuTime() - cpu_before;
  PutOutReadySlices();
}

void Pipeline::Finish() {
  sampler_->StopSampling();
  Drain();
  finishing_ = true;
  EndSlice();
  for (PutOutReadySlices(); !ended_.empty();) Step();
}

uint64_t Pipeline::Sweep() {
  last_sweep_ = MonoNow();
  const Result<bool> stacks_wanted = sampler_->SweepTotals();
  if (!stacks_wanted) WriteLog(LogLevel::kError, stacks_wanted.error().message);
  return stacks_wanted.value_or(false) ? sweeper_->Request() : 0;
}

void Pipeline::EndSlice(std::function<void()> done) {
  EndedSlice slice{.facts = {.counts = sampler_->Counts()}, .done = std::move(done)};
  const MonoTime give_up = sampler_->Drain() + kLongestWrite;
  while (sampler_->SamplesInFlight() > 0 && sampler_->Drain() < give_up) std::this_thread::yield();
  slice.facts.samples_delivered = slice.facts.counts.samples_sent - sampler_->SamplesInFlight();

  const WindowClock::Reading now;
  if (clock_->SkipMissedEdge(now)) ledger_.MoveEdge(clock_->edge());
  if (finishing_) ledger_.MoveEdge(MonoTime::max());
  const WindowClock::Ended ended = clock_->EndSlice(now);
  ledger_.BeginSweep();
  slice.sweep_ticket = Sweep();
  if (finishing_) ledger_.ReleaseSamples();
  auto& [raw, info, held] = slice.records;
  raw = ledger_.EndSweep();
  held = symbolizer_->owners().EndSlice();
  raw.wall_offset = now.wall.time_since_epoch() - now.mono.time_since_epoch();
  raw.handlers = handlers_.Take(slice.facts.counts.handlers, symbolizer_->traces(), now.mono);
  if (ended.ends_window) ledger_.MoveEdge(clock_->edge());

  info = ended.info;
  info.measure = sampler_->event().measure();
  info.period = accounting_.samples_time ? std::nano::den / rates_->frequency() : 1;
  info.cpus = sampler_->cpus();
  ApplyProbes(slice.records);
  slice.ends_window = ended.ends_window || finishing_;
  slice.settles = slice.ends_window || !slice.done;
  if (slice.settles) symbolizer_->commands().OnSliceEnded();
  slice.follows = ended.follows;
  slice.deadline = MonoNow() + options_.naming_patience;
  ended_.push_back(std::move(slice));
}

void Pipeline::ApplyProbes(Records& records) const {
  // Samples that have no totals are of no call that is known to be slow.
  if (options_.sampler.slow_call != Duration()) records.raw.loose.clear();
  if (!options_.sampler.heap || !finishing_) return;
  const auto live = sampler_->LiveAllocations();
  if (live) records.raw.loose = router_->heap().Divide(*live);
  if (!live) records.info.notes.insert(fmt::format("This is empty, after a failure in {}.", live.error().message));
}

void Pipeline::PutOutReadySlices() {
  while (!ended_.empty()) {
    EndedSlice& slice = ended_.front();
    if (!slice.stacks_in && sweeper_->Finished(slice.sweep_ticket)) {
      slice.stacks_in = sampler_->Drain();
      symbolizer_->Poll(*slice.stacks_in);
    }
    const bool named = slice.stacks_in && symbolizer_->Settled(*slice.stacks_in) && !sampler_->loading();
    const bool crowded = ended_.size() > 1 && ledger_.PendingBytes() > memory_.Room(Use::kOpenWindow);
    if (!named && !crowded && MonoNow() < slice.deadline) return;
    const bool ends_window = slice.ends_window;
    PutOut(std::move(slice));
    ended_.pop_front();
    KeepWithinMemory(ends_window);
  }
}

// Of the two profiles, only one would be written if nobody asked.
void Pipeline::PutOut(EndedSlice slice) {
  const Duration cpu_before = ThreadCpuTime();
  if (!slice.follows) open_.reset();
  const std::shared_ptr<Profile> latest =
      Write(slice.records, &report_.health(), open_ ? open_profile_.lock().get() : nullptr);
  RetakeCutWaits(slice.records.raw);
  Slice out{.profile = latest, .settles = slice.settles, .ends_window = slice.ends_window};
  slice.facts.frequency = rates_->frequency();
  slice.facts.limited = Limits();
  slice.records.info.samples_lost = latest->info.samples_lost = report_.Update(slice.facts, *sampler_, *symbolizer_);
  if (open_) {
    if (out.settles) cpu_for_clients_ += ThreadCpuTime() - cpu_before;
    open_->raw.Append(std::move(slice.records.raw));
    open_->held.Append(std::move(slice.records.held));
    MergeInfo(open_->info, slice.records.info);
    open_->info.resolution = open_->info.range.end - open_->info.range.start;
    out.so_far = Write(*open_, nullptr);
  } else {
    open_ = std::move(slice.records);
  }
  open_profile_ = out.so_far ? out.so_far : out.profile;
  if (out.settles) {
    stalls_.Remember(open_profile_.lock());
    open_.reset();
    symbolizer_->commands().OnSliceWritten();
  } else {
    cpu_for_clients_ += ThreadCpuTime() - cpu_before;
  }
  out.near_memory_limit = memory_.near_limit();
  output_(std::move(out), report_.health());
  if (slice.done) slice.done();
}

// A wait has one stack however long it lasts, so a slow disk would hide a deadlock for good.
void Pipeline::RetakeCutWaits(const account::RawSlice& slice) {
  for (const account::Segment& segment : slice.segments) {
    if (segment.pieces.empty()) continue;
    const account::Piece& last = segment.pieces.back();
    if (last.whole.ongoing && last.trace() != nullptr && symbolizer_->traces().CameTooEarly(*last.trace()))
      sampler_->RetakeStack(segment.thread.span);
  }
}

std::shared_ptr<Profile> Pipeline::Write(const Records& records, Health* health, const Profile* before) {
  accounting_.most_threads = memory_.Room(Use::kProfile) / kBytesPerThread;
  Profile profile = symbolizer_->Write(records.raw, records.info, accounting_, health, records.held);
  stalls_.Explain(profile, before);
  memory_.Measure(report_.health().memory_bytes);
  if (ReduceToFit(profile, memory_.Room(Use::kProfile))) memory_.NoteMergedStacks();
  return std::make_shared<Profile>(std::move(profile));
}

std::vector<std::string> Pipeline::Limits() const {
  std::vector<std::string> limits;
  if (rates_->limited()) {
    limits.push_back(fmt::format("sampling at {} Hz, not {}, to stay within limits.cpu; totals stay exact",
                                 rates_->frequency(), options_.sampler.frequency));
  }
  if (rates_->memory_stacks_paused()) {
    limits.emplace_back(
        "taking no stacks of new memory while a CPU does little but take and free pages; totals stay exact");
  }
  if (memory_.merging_stacks())
    limits.emplace_back("resampling rare stacks to stay within limits.memory; totals stay exact");
  return limits;
}

// Whether the slice must end early. Names can be forgotten only between slices.
bool Pipeline::NeedsRoom(MonoTime now) {
  if (now >= next_memory_check_) {
    next_memory_check_ = now + kMemoryCheckSpacing;
    if (PendingBytes() > memory_.LeastRoom(Use::kOpenWindow) ||
        symbolizer_->NamesExceed(memory_.LeastRoom(Use::kNames))) {
      memory_.Measure(report_.health().memory_bytes);
      if (ended_.empty() && symbolizer_->NamesExceed(memory_.Room(Use::kNames))) return true;
    }
  }
  return (ended_.empty() ? PendingBytes() : ledger_.PendingBytes()) > memory_.Room(Use::kOpenWindow);
}

void Pipeline::KeepWithinMemory(bool window_ended) {
  if (window_ended) {
    symbolizer_->traces().DropUnused();
    if (symbolizer_->cgroups().Prune()) sampler_->ResendCgroups();
  }
  const bool forget = !open_ && symbolizer_->NamesExceed(memory_.Room(Use::kNames));
  if (forget) symbolizer_->ForgetNames();
  if (forget || window_ended || memory_.near_limit()) malloc_trim(0);
}

}  // namespace profd::collect
