#pragma once

#include "daemon/account/handler_ledger.h"
#include "daemon/account/heap_ledger.h"
#include "daemon/account/ledger.h"
#include "daemon/collect/symbolizer.h"

namespace profd::collect {

// Hands each of the kernel's records to the part that keeps such things.
class RecordRouter : public sampler::RecordSink {
 public:
  // All three outlive this object.
  RecordRouter(Symbolizer& symbolizer, account::Ledger& threads, account::HandlerLedger& handlers)
      : symbolizer_(symbolizer), threads_(threads), handlers_(handlers) {}

  void KeepOnlySlowCalls() { only_slow_calls_ = true; }
  const account::HeapLedger& heap() const { return heap_; }

  void OnStart(process::RuntimeCapture& capture) override { symbolizer_.user().runtimes().Connect(capture); }
  void OnFunctionName(const AbiFunctionName& name) override { symbolizer_.user().runtimes().OnFunctionName(name); }
  void OnStack(const sampler::StackRecord& record) override {
    const AbiStack& head = record.head;
    account::TraceRef trace = symbolizer_.traces().Add(record);
    if (head.header.kind == kAbiSample) {
      threads_.AddSample(head, std::move(trace));
    } else if (head.header.kind == kAbiWait) {
      if (const AbiHolder* holder = record.holder())
        threads_.AddHolder(head, *holder, symbolizer_.traces().AddHolder(record));
      threads_.AddWait(head, std::move(trace));
    } else if (head.header.kind == kAbiClaim) {
      symbolizer_.owners().AddClaim(head, std::move(trace));
    } else if (head.header.kind == kAbiOomTrigger) {
      symbolizer_.owners().AddTrigger(head, std::move(trace));
    } else if (head.header.kind == kAbiWaker) {
      threads_.AddWaker(head, std::move(trace));
    } else if (head.header.kind == kAbiAllocation) {
      heap_.AddStack(head, std::move(trace));
    } else {
      handlers_.AddNmiSample(head, std::move(trace));
    }
  }
  void OnTotals(const AbiTotals& totals) override {
    symbolizer_.commands().OnTotals(totals);
    symbolizer_.owners().AddTotals(totals);
    if (only_slow_calls_ && (totals.flags & kAbiSlowCall) == 0) return threads_.PassOver(totals);
    threads_.AddTotals(totals);
  }
  void OnCensus(const AbiCensus& part) override { symbolizer_.owners().AddCensus(part); }
  void OnOomKill(const AbiOomKill& kill) override { symbolizer_.owners().AddKill(kill); }
  void OnExec(uint64_t id, const process::Invocation& invocation) override {
    symbolizer_.commands().OnExec(id, invocation);
  }
  void OnCgroup(uint64_t id, std::string_view path) override { symbolizer_.cgroups().Add(id, path); }
  void OnProcessEvent(const process::ProcessEvent& event) override { symbolizer_.user().OnEvent(event); }
  void OnKernelCode(const kernel::KernelCodeEvent& event) override { symbolizer_.kernel().OnEvent(event); }

 private:
  Symbolizer& symbolizer_;
  account::Ledger& threads_;
  account::HandlerLedger& handlers_;
  account::HeapLedger heap_;
  bool only_slow_calls_ = false;
};

}  // namespace profd::collect
