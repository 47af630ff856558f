#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "profd/query/grouping.h"
#include "profd/query/notes.h"
#include "profd/query/selection.h"

namespace profd {

enum class RowOrder : uint8_t { kSelf, kTotal };
constexpr auto NamesOf(RowOrder) { return std::to_array<std::string_view>({"self", "total"}); }

struct TopRequest {
  GroupKey key = GroupKey::kFunction;
  std::string function;  // lists its callers and callees, in place of groups
  RowOrder order = RowOrder::kSelf;
  size_t limit = 0;                       // of rows; 0 for all
  std::vector<std::string> merged_files;  // as for MergeUnnamedCode
  bool operator==(const TopRequest&) const = default;
};

// Values are in the profile's unit. Self and total differ only by function and by module.
struct TopRow {
  std::string name;  // anyone's bytes
  int64_t self = 0;
  int64_t total = 0;
  int64_t idle = 0;                   // the part of `self` in which threads were waiting for work
  int64_t samples = 0;                // the stacks that `self` rests on; by module, `total`
  int64_t error = 0;                  // one standard error of that figure
  FrameKind kind = FrameKind::kUser;  // of a function
  std::string module;                 // of a function, unless several have one of this name
  std::string build_id;               // of unnamed code
  int32_t pid = 0;                    // by pid and by waker
  std::string command;
};

// Under recursion a sample counts once: for the outermost call's caller and the innermost's callee.
struct Neighbours {
  int64_t self = 0;
  int64_t total = 0;
  std::vector<TopRow> callers;  // with a name and a total
  std::vector<TopRow> callees;
};

// All lists have the largest first.
struct Top {
  ProfileInfo info;
  Measure measure;
  int64_t total = 0;  // of all samples
  int64_t idle = 0;
  std::vector<TopRow> rows;
  size_t rows_left_out = 0;
  Neighbours neighbours;
};

inline constexpr std::string_view kTooLargeTotal = "the total is too large; select less, or a shorter range";

// Groups selected profiles, one after another, and keeps none of their stacks.
class TopBuilder {
 public:
  // Past `most_rows`, the lightest rows are given up, and a note says how much that may cost the others.
  TopBuilder(Selection selection, TopRequest request, size_t most_rows = SIZE_MAX);

  // Whether the answer depends on the stacks of samples, given that their waits have been judged idle or not.
  bool NeedsStacks() const;
  void Add(const Profile& selected);
  ProfileInfo& info() { return top_.info; }
  Result<Top> Finish();

  // All that has been added but its info, for a builder of the same key in the same version of profd.
  std::string Save() const;
  // Gives the total that it added. The code EOVERFLOW says that the sum is too large.
  Result<int64_t> AddSaved(std::string_view saved);

 private:
  // The part of a figure that is estimated from samples.
  struct Estimate {
    double value = 0;
    double sampled = 0;     // without what was borrowed
    double squares = 0;     // of the samples' weights
    double resampling = 0;  // the variance that it adds
    void Add(const Sample& sample);
    double Variance() const;
  };
  struct Tally {
    uint64_t counted = 0;  // the number of the last sample that added to its total, which is near this in memory
    TopRow row;
    Estimate estimate;
  };
  class Pass;

  uint32_t PlaceOf(const TopRow& row);
  bool ResamplingMatters() const;
  void DropLightRows();
  int64_t ErrorOf(const Estimate& estimate) const;
  std::vector<TopRow> Ranked(std::vector<TopRow> rows);

  Selection selection_;
  TopRequest request_;
  size_t most_rows_;
  Top top_;
  Estimate all_;
  SampleNotes sample_notes_;
  int64_t most_missed_ = 0;
  uint64_t samples_added_ = 0;
  // With a function, a row's total is its time as a caller, and its self that as a callee.
  std::vector<Tally> tallies_;
  boost::unordered_flat_map<std::string, uint32_t> tally_by_name_;
};

// For one profile that `selection` has selected.
Result<Top> ComputeTop(const Profile& selected, const TopRequest& request = {}, const Selection& selection = {});

// The samples that make up the total of one row, with the info and every thread's totals.
Profile SamplesOfRow(const Profile& selected, GroupKey key, std::string_view name);

int64_t TotalValue(const Profile& profile);

}  // namespace profd
