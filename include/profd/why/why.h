// What holds up a process, a unit, a container or the machine, in a few ranked sentences.
#pragma once

#include <string>
#include <vector>

#include "profd/api/profile_query.h"

namespace profd {

// The command that shows more. It keeps the selection and the range of the question.
struct NextStep {
  std::string command;         // "top", "stalls" or "diff"
  Parameters options;          // without their dashes, in addition to the question's; a flag's value is empty
  bool whole_machine = false;  // it drops the question's selection
};

struct Finding {
  // "hot_code", "lock", "disk", "peer", "cpus", "quota", "gil", "gc", "kernel_work", "stalls", and the like.
  std::string kind;
  std::string text;      // whole sentences, which hold anyone's bytes
  std::string function;  // the one to look at, if there is one
  int32_t pid = 0;       // of whoever is behind it, if that is known
  Duration time{};       // that it cost, where it costs time
  double weight = 0;     // for ranking: about the share of the range that it spoilt
  NextStep next;
};

struct Why {
  ProfileInfo info;
  std::string summary;            // how the time was spent, in a sentence
  std::vector<Finding> findings;  // the weightiest first; none if nothing stands out
};

// The selection's type is ignored.
Result<Why> Diagnose(const FetchProfile& fetch, const ProfileQuery& query);

// The options of a step with those of the question, as they would be typed after "profctl".
std::string CommandLineOf(const NextStep& step, const ProfileQuery& query);
std::string WhyToJson(const Why& why, const ProfileQuery& query);

}  // namespace profd
