#pragma once

#include <map>
#include <span>
#include <tuple>

#include "daemon/account/segment.h"
#include "daemon/sampler/kernel_counts.h"

namespace profd::account {

// Turns the growing totals of hard-interrupt handlers into pieces, each with the NMI samples that hit it.
class HandlerLedger {
 public:
  void AddNmiSample(const AbiStack& record, TraceRef trace) {
    nmi_traces_[{record.subject, record.header.cpu}].push_back(std::move(trace));
  }

  // What has been added since the last call.
  std::vector<HandlerPiece> Take(std::span<const sampler::HandlerTime> handlers, Traces& traces, MonoTime now) {
    std::vector<HandlerPiece> pieces;
    auto earlier = std::exchange(booked_, {});
    for (const sampler::HandlerTime& time : handlers) {
      const Key key = {time.handler, time.cpu, time.irq, time.since};
      booked_[key] = time.total;
      const Duration before = std::exchange(earlier[key], time.total);
      if (time.total <= before) continue;
      pieces.push_back({{.sampled = traces.AddHandler(time.handler, time.name, now),
                         .value = (time.total - before).count(),
                         .cpu = time.cpu,
                         .exact = true},
                        std::exchange(nmi_traces_[{time.handler, time.cpu}], {})});
    }
    nmi_traces_.clear();
    return pieces;
  }

 private:
  using Key = std::tuple<uint64_t, int32_t, int32_t, MonoTime>;  // handler, CPU, the interrupt's number, and since when
  std::map<Key, Duration> booked_;
  std::map<std::pair<uint64_t, int32_t>, std::vector<TraceRef>> nmi_traces_;  // by handler and CPU
};

}  // namespace profd::account
