#include "daemon/container/workload.h"

#include <re2/re2.h>

#include <boost/algorithm/string/case_conv.hpp>

namespace profd::container {

std::string WorkloadOfPod(const std::string& pod) {
  constexpr size_t kLongestGeneratedName = 63;
  // A template's hash or a CronJob's minute, and then five random characters without vowels.
  static const RE2 kGenerated("(.+?)(?:-[4-9bcdf]{6,10}|-[0-9]{8})?-[bcdfghj-np-tv-xz24-9]{5}");
  // Those five replace the end of a name that would be too long.
  static const RE2 kCutShort("(.+?)(?:-[4-9bcdf]{0,10}-?)?[bcdfghj-np-tv-xz24-9]{5}");
  static const RE2 kOrdinal("(.+)-[0-9]+");
  std::string workload;
  const bool owned = RE2::FullMatch(pod, kGenerated, &workload) ||
                     (pod.size() == kLongestGeneratedName && RE2::FullMatch(pod, kCutShort, &workload)) ||
                     RE2::FullMatch(pod, kOrdinal, &workload);
  return owned ? workload : pod;
}

std::string WorkloadOfStaticPod(const std::string& pod, std::string node) {
  // One of the two may have a domain that the other lacks.
  node = "-" + boost::to_lower_copy(node.substr(0, node.find('.'))) + ".";
  return pod.substr(0, (pod + ".").rfind(node));
}

}  // namespace profd::container
