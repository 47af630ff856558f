// How a TopBuilder's sums are put by, and added to another's.

#include <algorithm>
#include <bit>
#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>

#include "profd/query/top.h"

namespace profd {
namespace {

// Both take the same calls, so that one list of fields serves both. Like things lie together, which compresses better.
class SumsWriter {
 public:
  void Sum(int64_t value) { protozero::add_varint_to_buffer(&numbers_, value); }
  // Only errors are worked out from these, and need few digits.
  void Sum(double value) { Sum(int64_t{std::bit_cast<uint32_t>(static_cast<float>(value))}); }
  void Count(size_t count) { Sum(static_cast<int64_t>(count)); }
  void Text(std::string_view text) {
    Count(text.size());
    texts_ += text;
  }

  std::string Finish() const {
    std::string bytes;
    protozero::add_varint_to_buffer(&bytes, numbers_.size());
    return bytes.append(numbers_).append(texts_);
  }

 private:
  std::string numbers_;
  std::string texts_;
};

// Throws if the bytes are cut short.
class SumsReader {
 public:
  explicit SumsReader(std::string_view bytes) : next_(bytes.begin()), end_(bytes.end()) {
    const uint64_t size = Number();
    texts_ = std::string_view(next_, end_).substr(size);
    end_ = texts_.begin();
  }

  uint64_t Number() { return protozero::decode_varint(&next_, end_); }
  void Sum(int64_t& value) { value = static_cast<int64_t>(value + Number()); }
  void Sum(double& value) { value += std::bit_cast<float>(static_cast<uint32_t>(Number())); }
  std::string_view Text() {
    const uint64_t size = Number();
    return std::exchange(texts_, texts_.substr(size)).substr(0, size);
  }

 private:
  const char* next_;
  const char* end_;
  std::string_view texts_;
};

void VisitEstimate(auto& estimate, auto& visitor) {
  for (auto* sum : {&estimate.value, &estimate.sampled, &estimate.squares, &estimate.resampling}) visitor.Sum(*sum);
}

void VisitTally(auto& tally, auto& visitor) {
  for (auto* sum : {&tally.row.self, &tally.row.total, &tally.row.idle, &tally.row.samples}) visitor.Sum(*sum);
  VisitEstimate(tally.estimate, visitor);
}

}  // namespace

std::string TopBuilder::Save() const {
  SumsWriter out;
  for (const int64_t sum : {top_.total, top_.idle, most_missed_, top_.info.idle_hidden.count()}) out.Sum(sum);
  VisitEstimate(all_, out);
  out.Count(sample_notes_.throttled_.size());
  for (const auto& [quota, time] : sample_notes_.throttled_) {
    out.Text(quota);
    out.Sum(time);
  }
  out.Count(sample_notes_.unreadable_runtimes_.size());
  for (const std::string& problem : sample_notes_.unreadable_runtimes_) out.Text(problem);

  std::vector<const Tally*> sorted;
  sorted.reserve(tallies_.size());
  for (const Tally& tally : tallies_) sorted.push_back(&tally);
  std::ranges::sort(sorted, {}, [](const Tally* tally) -> const std::string& { return tally->row.name; });
  out.Count(sorted.size());
  for (const Tally* tally : sorted) {
    const TopRow& row = tally->row;
    for (const std::string* text : {&row.name, &row.module, &row.build_id, &row.command}) out.Text(*text);
    out.Count(Index(row.kind));
    out.Sum(int64_t{row.pid});
    VisitTally(*tally, out);
  }
  return out.Finish();
}

Result<int64_t> TopBuilder::AddSaved(std::string_view saved) try {
  SumsReader in(saved);
  const auto total = static_cast<int64_t>(in.Number());
  if (__builtin_add_overflow(top_.total, total, &top_.total)) return FailWith(EOVERFLOW, "{}", kTooLargeTotal);
  in.Sum(top_.idle);
  in.Sum(most_missed_);
  top_.info.idle_hidden += Duration(in.Number());
  VisitEstimate(all_, in);
  for (uint64_t left = in.Number(); left > 0; --left) in.Sum(sample_notes_.throttled_[std::string(in.Text())]);
  for (uint64_t left = in.Number(); left > 0; --left) sample_notes_.AddUnreadable(in.Text());

  TopRow row;
  for (uint64_t left = in.Number(); left > 0; --left) {
    for (std::string* text : {&row.name, &row.module, &row.build_id, &row.command}) *text = in.Text();
    row.kind = static_cast<FrameKind>(in.Number() % kEnumNames<FrameKind>.size());
    row.pid = static_cast<int32_t>(in.Number());
    const uint32_t place = PlaceOf(row);
    VisitTally(tallies_[place], in);
  }
  if (tallies_.size() > most_rows_) DropLightRows();
  return total;
} catch (const std::exception&) {
  return FailWith(EBADMSG, "a saved table is cut short");
}

}  // namespace profd
