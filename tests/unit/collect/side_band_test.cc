#include "daemon/sampler/side_band.h"

#include <gmock/gmock.h>
#include <linux/perf_event.h>
#include <sys/mman.h>

#include <array>

#include "profd/base/unique_fd.h"

namespace profd {
namespace {

class ProcessEventList : public sampler::RecordSink {
 public:
  void OnStack(const sampler::StackRecord&) override {}
  void OnTotals(const AbiTotals&) override {}
  void OnCgroup(uint64_t, std::string_view) override {}
  void OnKernelCode(const kernel::KernelCodeEvent& code) override {
    events.push_back(fmt::format("symbol '{}' at {}", code.name, code.time.time_since_epoch().count()));
  }
  void OnProcessEvent(const process::ProcessEvent& event) override {
    if (const auto* map = std::get_if<process::MapEvent>(&event.what))
      events.push_back(fmt::format("map '{}'", map->path));
    if (std::holds_alternative<process::EventsLost>(event.what)) events.emplace_back("loss");
  }

  std::vector<std::string> events;
};

struct ShortMapRecord {
  perf_event_header header = {.type = PERF_RECORD_MMAP2, .size = sizeof(ShortMapRecord)};
  int32_t pid = 7, tid = 7;
  uint64_t time = 100;
};

// Reads a file, laid out as a perf buffer, that holds these bytes.
std::vector<std::string> EventsOf(const auto& records) {
  const uint64_t head = sizeof(records);
  const UniqueFd file(memfd_create("buffer", 0));
  EXPECT_EQ(ftruncate(file.get(), 4 * kKiB + sampler::kSideBandSize), 0);
  EXPECT_GT(pwrite(file.get(), &head, sizeof(head), offsetof(perf_event_mmap_page, data_head)), 0);
  EXPECT_GT(pwrite(file.get(), &records, sizeof(records), 4 * kKiB), 0);

  sampler::SideBandBatch batch;
  sampler::SideBandBuffer::Map(file.get())->Read(MonoNow(), batch);
  ProcessEventList sink;
  batch.Deliver(sink);
  return sink.events;
}

std::vector<std::string> EventsOfRecordClaiming(uint16_t size) {
  return EventsOf(ShortMapRecord{.header = {.type = PERF_RECORD_MMAP2, .size = size}});
}

TEST(SideBand, ARecordOfAnImpossibleSizeCountsAsALoss) {
  for (const uint16_t size : {0, 8, 20, 32})
    EXPECT_THAT(EventsOfRecordClaiming(size), testing::ElementsAre("loss")) << size;
}

TEST(SideBand, ARecordTooShortForANameHasNone) {
  EXPECT_THAT(EventsOfRecordClaiming(24), testing::ElementsAre("map ''"));
}

TEST(SideBand, ASymbolThatTheKernelHasPaddedWithOldBytesKeepsItsTime) {
  const struct {
    perf_event_header header = {.type = PERF_RECORD_KSYMBOL, .size = 56};
    uint64_t address = 1, size_and_flags = 1;
    std::array<char, 16> name = {"bpf_prog"};
    uint64_t time = 50;
    std::array<char, 8> old_bytes = {'/', 'u', 's', 'r', '/', 'l', 'i', 'b'};
    ShortMapRecord next;
  } records;
  EXPECT_THAT(EventsOf(records), testing::ElementsAre("symbol 'bpf_prog' at 50", "map ''"));
}

TEST(SideBand, ARecordOfAnImpossibleTimeCountsAsALossAndIsNotWaitedFor) {
  EXPECT_THAT(EventsOf(ShortMapRecord{.time = 1ULL << 62}), testing::ElementsAre("loss"));
}

}  // namespace
}  // namespace profd
