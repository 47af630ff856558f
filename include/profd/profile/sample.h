#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "profd/profile/dictionary.h"

namespace profd {

inline constexpr std::string_view kNanoseconds = "nanoseconds";

enum class SampleType : uint8_t { kCpu, kRunnable, kBlocked, kEvent, kMemory };

enum class MergeRule : uint8_t {
  kSum,
  kLatest,  // a gauge: each window has all of it, and replaces what earlier ones had
};

struct SampleTypeInfo {
  std::string_view name;
  std::string_view unit;
  MergeRule merge = MergeRule::kSum;
};
inline constexpr auto kSampleTypes = std::to_array<SampleTypeInfo>({
    {"cpu", kNanoseconds},
    {"runnable", kNanoseconds},
    {"blocked", kNanoseconds},
    {"event", ""},  // ProfileInfo::measure says which, and its unit
    {"memory", "bytes", MergeRule::kLatest},
});

constexpr auto NamesOf(SampleType) {
  std::array<std::string_view, kSampleTypes.size()> names;
  std::ranges::transform(kSampleTypes, names.begin(), &SampleTypeInfo::name);
  return names;
}
constexpr bool IsWait(SampleType type) { return type == SampleType::kRunnable || type == SampleType::kBlocked; }
constexpr bool IsGauge(SampleType type) { return kSampleTypes[Index(type)].merge == MergeRule::kLatest; }

// Everything that tells one sample from another.
struct SampleKey {
  TaskId task{};
  StackId stack{};
  SampleType type = SampleType::kCpu;
  // Keys are hashed by their bytes, so they have no holes.
  std::array<uint8_t, 4 - (sizeof(SampleType) PROFD_SAMPLE_LABELS(PROFD_LABEL_SIZE)) % 4> padding{};
  PROFD_SAMPLE_LABELS(PROFD_LABEL_FIELD)
  TaskId cause{};
  TaskId waker{};
  StackId waker_stack{};
  TaskId lender{};  // the thread that ran a borrowed stack. Only in answers, and never in history
  bool operator==(const SampleKey&) const = default;
};
inline constexpr std::array kSampleLabels = {PROFD_SAMPLE_LABELS(PROFD_SAMPLE_LABEL)};

// For lists of a struct's fields, from which the stored formats take their names.
template <typename Owner, typename Value>
struct Field {
  std::string_view name;
  Value Owner::* member;
};

struct Amount {
  int64_t samples = 0;  // stacks taken; 0 for time that is booked to a stack taken earlier, or to none
  int64_t value = 0;    // in the unit of its type
  int64_t unseen = 0;   // the time that like threads are expected to have spent here without being sampled
  int64_t earlier = 0;  // of these waits, the time that earlier windows hold with no waker: see long_waits.h
  constexpr Amount& operator+=(const Amount& other);
  bool operator==(const Amount&) const = default;
};
inline constexpr auto kAmountFields = std::to_array<Field<Amount, int64_t>>({{"samples", &Amount::samples},
                                                                             {"value", &Amount::value},
                                                                             {"unseen", &Amount::unseen},
                                                                             {"earlier", &Amount::earlier}});

constexpr Amount& Amount::operator+=(const Amount& other) {
#pragma GCC unroll 8
  for (const auto& field : kAmountFields) this->*field.member += other.*field.member;
  return *this;
}

struct Sample {
  SampleKey key;
  Amount amount;
};

SampleKey Import(SampleKey key, Importer& import);

}  // namespace profd
