#include "bench/scale_replay/capture.h"

#include <thread>

#include "daemon/sampler/sampler.h"

namespace profd {
namespace {

class Copier : public sampler::RecordSink {
 public:
  Copier(sampler::RecordSink& sink, Capture& capture) : sink_(sink), capture_(capture) {}

  void OnStack(const sampler::StackRecord& record) override {
    if (record.head.header.kind >= capture_.size()) return;  // a stack of memory
    capture_.at(record.head.header.kind)
        .push_back({record.head,
                    {record.kernel.begin(), record.kernel.end()},
                    {record.user.begin(), record.user.end()},
                    {record.links.begin(), record.links.end()}});
  }
  void OnTotals(const AbiTotals& /*totals*/) override {}
  void OnCgroup(uint64_t id, std::string_view path) override { sink_.OnCgroup(id, path); }
  void OnProcessEvent(const process::ProcessEvent& event) override { sink_.OnProcessEvent(event); }
  void OnKernelCode(const kernel::KernelCodeEvent& event) override { sink_.OnKernelCode(event); }

 private:
  sampler::RecordSink& sink_;
  Capture& capture_;
};

}  // namespace

Result<Capture> CaptureProcess(int32_t pid, collect::Symbolizer& symbolizer, sampler::RecordSink& sink) {
  Capture capture;
  Copier copier(sink, capture);
  const auto sampler =
      sampler::Sampler::Start({.frequency = 997, .scope = {.pid = pid}}, symbolizer.kernel(), 0, copier);
  PROFD_TRY(sampler);
  PROFD_TRY((*sampler)->SweepTotals());
  for (const MonoTime until = MonoNow() + std::chrono::seconds(5); (*sampler)->Drain() < until;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  for (const AbiRecordKind kind : {kAbiSample, kAbiWait, kAbiWaker}) {
    if (capture[kind].empty()) return Fail("process {} must both work and wait", pid);
  }
  return capture;
}

}  // namespace profd
