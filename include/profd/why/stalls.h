// Single long waits: when each was, and who was behind it.
#pragma once

#include <string>
#include <vector>

#include "profd/api/profile_query.h"

namespace profd {

// All names here are anyone's bytes.
struct Who {
  int32_t pid = 0;
  int32_t tid = 0;
  std::string process;
  std::string thread;
  std::string command;
  std::string unit;
  TaskKind kind = TaskKind::kUser;
};

struct Place {
  std::vector<std::string> stack;  // outermost first
  std::string function;            // the one whose time it is, as in `top`
};

// What a thread did for some of a stall.
struct Doing {
  Who who;
  SampleType type = SampleType::kCpu;
  WaitReason reason = WaitReason::kNone;  // kUnknown for time in which no stack was taken
  bool idle = false;
  Duration time{};
  Place place;
};

struct Waker {
  Who who;
  Place place;                   // from which it woke
  std::vector<Doing> meanwhile;  // longest first
};

struct Stall {
  WallTime start;
  Duration length{};
  bool ongoing = false;        // its end was not seen, so it was at least this long
  bool began_earlier = false;  // than collection did
  bool idle = false;
  Who who;
  SampleType type = SampleType::kBlocked;
  WaitReason reason = WaitReason::kUnknown;
  Place place;
  std::vector<Waker> wakers;  // its own, then the one that that thread was waiting for, and so on
  std::string quota;          // the cgroup whose CPU quota held it
  std::vector<Doing> rivals;  // who had the CPU that it waited for, longest first

  // Whether it may have lasted for more than `length`.
  bool MayBeLonger() const { return ongoing || began_earlier; }
};

enum class StallOrder : uint8_t { kLength, kTime };
constexpr auto NamesOf(StallOrder) { return std::to_array<std::string_view>({"length", "time"}); }

struct StallsRequest {
  Duration over{};
  size_t limit = 0;  // keeps the longest; 0 for all
  StallOrder order = StallOrder::kLength;
};

struct Stalls {
  ProfileInfo info;  // its notes say what the rows may lack
  std::vector<Stall> rows;
  size_t rows_left_out = 0;
};

// A type that is not of waits stands for both.
Result<Stalls> FindStalls(const FetchProfile& fetch, ProfileQuery query, const StallsRequest& request = {});

// "03:10:41.150", in the local zone.
std::string TimeOfDay(WallTime time);
// "worker (tid 12) of python3 shop.py (pid 10)"
std::string Describe(const Who& who);
// "400 ms", or "at least 400 ms"
std::string DescribeLength(const Stall& stall);
// What lay behind it, a line for each step.
std::vector<std::string> DescribeCause(const Stall& stall);
std::string StallsToJson(const Stalls& stalls);

}  // namespace profd
