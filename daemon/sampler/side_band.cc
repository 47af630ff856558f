#include "daemon/sampler/side_band.h"

#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>

namespace profd::sampler {
namespace {

constexpr size_t kLargestSideBandRecord = PATH_MAX + 256;

// The layouts that linux/perf_event.h gives only in comments. Each record is followed by its time.
struct MapRecord {
  perf_event_header header;
  int32_t pid, tid;
  uint64_t address, size, file_offset;
  uint32_t major, minor;
  uint64_t inode, inode_generation;
  uint32_t protection, flags;
};
struct TaskRecord {
  perf_event_header header;
  int32_t pid, parent_pid, tid, parent_tid;
};
struct CommRecord {
  perf_event_header header;
  int32_t pid, tid;
};
struct SymbolRecord {
  perf_event_header header;
  uint64_t address;
  uint32_t size;
  uint16_t type, flags;
};

template <typename Record>
Record FixedPart(std::span<const std::byte> bytes) {
  Record record{};
  std::memcpy(&record, bytes.data(), std::min(sizeof(record), bytes.size()));
  return record;
}

template <typename Record>
std::string_view TextAfter(std::span<const std::byte> bytes) {
  if (bytes.size() < sizeof(Record)) return {};
  const char* text = reinterpret_cast<const char*>(bytes.data()) + sizeof(Record);
  return {text, strnlen(text, bytes.size() - sizeof(Record))};
}

// Any other size would never end the reading, or take it outside the buffer.
bool IsRecordSize(size_t size, uint64_t unread) {
  return size >= sizeof(perf_event_header) + sizeof(uint64_t) && size % sizeof(uint64_t) == 0 && size <= unread;
}

// Many kernels make a symbol's record longer for each other profiler that has got it first, and leave old bytes in the
// excess. So its time is found from its start.
MonoTime TimeOf(std::span<const std::byte> record) {
  constexpr size_t kWord = sizeof(uint64_t);
  size_t at = record.size() - kWord;
  if (FixedPart<perf_event_header>(record).type == PERF_RECORD_KSYMBOL) {
    at = std::min(at, sizeof(SymbolRecord) + (TextAfter<SymbolRecord>(record).size() / kWord + 1) * kWord);
  }
  return KernelTime(FixedPart<uint64_t>(record.subspan(at)));
}

process::ProcessEvent MapEventOf(MonoTime time, std::span<const std::byte> bytes) {
  const auto map = FixedPart<MapRecord>(bytes);
  return {time, map.pid, map.tid,
          process::MapEvent{map.address, map.size, map.file_offset, makedev(map.major, map.minor), map.inode,
                            map.inode_generation, TextAfter<MapRecord>(bytes)}};
}

}  // namespace

void SideBandBatch::Add(MonoTime time, MonoTime previous, std::span<const std::byte> record) {
  entries_.push_back({time, previous, bytes_.size(), record.size()});
  bytes_.insert(bytes_.end(), record.begin(), record.end());
}

void SideBandBatch::AddLoss(MonoTime since, MonoTime until) { entries_.push_back({until, since}); }

void SideBandBatch::Deliver(RecordSink& sink) {
  std::ranges::stable_sort(entries_, {}, &Entry::time);
  for (const Entry& entry : entries_) Deliver(entry, sink);
  entries_.clear();
  bytes_.clear();
}

void SideBandBatch::Deliver(const Entry& entry, RecordSink& sink) {
  const auto bytes = std::span<const std::byte>(bytes_).subspan(entry.offset, entry.size);
  const auto header = entry.size > 0 ? FixedPart<perf_event_header>(bytes) : perf_event_header{PERF_RECORD_LOST};
  const auto deliver = [&](const process::ProcessEvent& event) {
    if (event.pid > 0) sink.OnProcessEvent(event);  // the others are outside our pid namespace
  };
  switch (header.type) {
    case PERF_RECORD_MMAP2:
      deliver(MapEventOf(entry.time, bytes));
      break;
    case PERF_RECORD_COMM:
      if (const auto comm = FixedPart<CommRecord>(bytes); (header.misc & PERF_RECORD_MISC_COMM_EXEC) != 0) {
        deliver({entry.time, comm.pid, comm.tid, process::ExecEvent{}});
      }
      break;
    case PERF_RECORD_FORK: {
      const auto task = FixedPart<TaskRecord>(bytes);
      deliver({entry.time, task.pid, task.tid, process::ForkEvent{task.parent_pid}});
      break;
    }
    case PERF_RECORD_EXIT: {
      const auto task = FixedPart<TaskRecord>(bytes);
      deliver({entry.time, task.pid, task.tid, process::ExitEvent{}});
      break;
    }
    case PERF_RECORD_KSYMBOL: {
      const auto symbol = FixedPart<SymbolRecord>(bytes);
      sink.OnKernelCode({.time = entry.time,
                         .loaded = (symbol.flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER) == 0,
                         .address = symbol.address,
                         .size = symbol.size,
                         .name = TextAfter<SymbolRecord>(bytes)});
      break;
    }
    case PERF_RECORD_LOST:
      ++losses_;
      sink.OnProcessEvent({.time = entry.time, .what = process::EventsLost{entry.previous}});
      break;
    case PERF_RECORD_THROTTLE:
      ++throttles_;
      break;
    default:
      break;
  }
}

void SideBandBuffer::Unmap::operator()(perf_event_mmap_page* page) const {
  munmap(page, getpagesize() + kSideBandSize);
}

Result<SideBandBuffer> SideBandBuffer::Map(int event) {
  void* memory = mmap(nullptr, getpagesize() + kSideBandSize, PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);
  if (memory == MAP_FAILED) return FailErrno("mapping a perf buffer (is kernel.perf_event_mlock_kb used up?)");
  SideBandBuffer buffer;
  buffer.page_.reset(static_cast<perf_event_mmap_page*>(memory));
  buffer.complete_until_ = MonoNow();
  return buffer;
}

void SideBandBuffer::Read(MonoTime until, SideBandBatch& batch) {
  const auto* data = reinterpret_cast<const std::byte*>(page_.get()) + getpagesize();
  const uint64_t head = std::atomic_ref(page_->data_head).load(std::memory_order_acquire);
  uint64_t tail = page_->data_tail;
  const uint64_t old_tail = tail;
  bool lost = false;
  while (tail < head) {
    const size_t offset = tail % kSideBandSize;
    const auto header = FixedPart<perf_event_header>({data + offset, sizeof(perf_event_header)});
    if (!IsRecordSize(header.size, head - tail)) {
      lost = true;
      tail = head;
      break;
    }
    const size_t before_wrap = std::min<size_t>(header.size, kSideBandSize - offset);
    record_.assign(data + offset, data + offset + before_wrap);
    record_.insert(record_.end(), data, data + header.size - before_wrap);
    const MonoTime time = TimeOf(record_);
    if (time > until) {
      // Waiting for a time that is not one would hold up all later records for good.
      lost = time > MonoNow() + std::chrono::seconds(1);
      if (lost) tail = head;
      break;
    }
    const bool is_old_news = header.type == PERF_RECORD_LOST && std::exchange(loss_foreseen_, false);
    if (!is_old_news) batch.Add(time, complete_until_, record_);
    complete_until_ = time;
    tail += header.size;
  }
  std::atomic_ref(page_->data_tail).store(tail);
  // The kernel reports a loss only with its next record, which may be long in coming. So a full buffer is a loss.
  const bool was_full = std::atomic_ref(page_->data_head).load() - old_tail > kSideBandSize - kLargestSideBandRecord;
  loss_foreseen_ |= was_full;
  if (lost || was_full) batch.AddLoss(complete_until_, MonoNow());
  if (tail == head) complete_until_ = until;
}

}  // namespace profd::sampler
