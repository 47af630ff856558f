#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "daemon/reader/elf/function_match.h"
#include "profd/abi/probed.h"
#include "profd/abi/probes.h"
#include "profd/base/clock.h"
#include "profd/base/result.h"

struct bpf_link;
struct bpf_program;
struct probes_bpf;

namespace profd::func {

struct ProbeDeleter {
  void operator()(bpf_link* link) const;
  void operator()(probes_bpf* object) const;
};
// A probe that is on. It is a descriptor, so the kernel takes it off however this process ends.
using ProbeLink = std::unique_ptr<bpf_link, ProbeDeleter>;
using ProbeObject = std::unique_ptr<probes_bpf, ProbeDeleter>;

// Takes probes off side by side, since each waits for a grace period of the kernel's.
void DetachAll(std::vector<ProbeLink> links);

enum class ProbeKind : uint8_t { kUprobe, kKprobe, kMapsOnly };

// The BPF programs and what they have counted.
class ProbeTables {
 public:
  static Result<ProbeTables> Load(ProbeKind kind);

  probes_bpf& object() const { return *object_; }
  bpf_program* user_probe() const;
  // Has each such hit of a uprobe run this program too.
  Result<> PassOn(AbiCallEdge edge, const bpf_program* observer) const;
  // fentry and fexit are bound to their function when they are loaded, so each function has a copy of them.
  Result<ProbeObject> LoadTrampolines(const std::string& function) const;

  // The cookie to attach it with. Probes that mean and cost the same share a site.
  Result<uint32_t> AddSite(uint32_t function, uint32_t roles, Duration cost);
  void SetSiteAttached(uint32_t site);
  // Marks the addresses at which samples belong to a probe at this point.
  void AddShadows(uint64_t address, const elf::ProbePoint& point);

  ProbeControl control{};
  void WriteControl() const;
  // For a calibration: counts during `run`, and also samples the slots whose bits are given.
  void WhileCounting(uint64_t sampled_slots, const std::function<void()>& run);

  ProbeCounts Counts(uint32_t function) const;
  ProbeHistogram Histogram(uint32_t function) const;
  std::vector<std::pair<ProbeCaller, int64_t>> Callers() const;

 private:
  explicit ProbeTables(ProbeObject object) : object_(std::move(object)) {}
  void WriteSite(uint32_t site) const;
  void AddShadow(uint64_t address, uint32_t shadow);

  ProbeObject object_;
  std::vector<ProbeSite> sites_;
};

// Hits that the kernel skipped because the program was already running on that CPU.
int64_t MissedHits(const bpf_program* program);

}  // namespace profd::func
