#include "daemon/serve/captures.h"

#include "daemon/export/push/series.h"
#include "profd/profile/long_waits.h"
#include "profd/profile/reduce.h"

namespace profd::serve {
namespace {

constexpr size_t kMaxCaptures = 128;
constexpr size_t kLeastCaptureMemory = 128 * kKiB;

// CPU numbers and wakers would multiply the samples, and a profile server has no use for them.
Profile WithoutCpusAndWakers(Profile profile) {
  SettleLongWaits(profile);
  Profile plain;
  plain.info = profile.info;
  plain.names = std::move(profile.names);
  for (auto [key, amount] : profile.samples()) {
    key.cpu = kNoCpu;
    key.waker = key.lender = TaskId::kNone;
    if (key.cause_kind == CauseKind::kNone) key.cause = TaskId::kNone;
    key.basis = {};
    key.waker_stack = StackId::kEmpty;
    plain.Add(key, amount);
  }
  return plain;
}

}  // namespace

HttpResponse PprofResponse(std::string pprof) {
  return {.content_type = "application/octet-stream", .body = std::move(pprof)};
}

std::optional<Captures::Id> Captures::Open(Selector selector, PprofOptions format, std::shared_ptr<HttpReply> reply) {
  std::erase_if(captures_, [](const auto& entry) { return entry.second.reply->Abandoned(); });
  if (captures_.size() >= kMaxCaptures) {
    reply->Send(HttpError(503, fmt::format("{} profiles are being taken already; try again later", kMaxCaptures)));
    return std::nullopt;
  }
  captures_.emplace(next_id_, Capture{std::move(selector), format, std::move(reply)});
  return next_id_++;
}

void Captures::Begin(Id id) {
  if (const auto found = captures_.find(id); found != captures_.end()) found->second.begun = true;
}

void Captures::Add(const Profile& slice, size_t memory) {
  for (auto& [id, capture] : captures_) {
    if (!capture.begun || capture.reply->Abandoned()) continue;
    capture.selector.Gather(slice, capture.profile);
    ReduceToFit(capture.profile, std::max(memory / captures_.size(), kLeastCaptureMemory));
  }
}

void Captures::Answer(Id id) {
  const auto entry = captures_.extract(id);
  if (entry.empty()) return;
  Capture& capture = entry.mapped();
  capture.selector.Apply(capture.profile);
  capture.reply->Send(
      PprofResponse(push::EncodeScrape(WithoutCpusAndWakers(std::move(capture.profile)), capture.format)));
}

}  // namespace profd::serve
