#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "profd/base/result.h"
#include "profd/profile/profile.h"
#include "profd/query/selection.h"

namespace profd {

// The version of the encoding in docs/formats.md. Additions that an older reader can ignore do not change it.
inline constexpr int kRecordingVersion = 2;

// The defaults give a recording, which holds all of a Profile. Empty fields of a sample or task give no label.
struct PprofOptions {
  // Write only this choice's samples and sample types, and make its time the default.
  std::optional<TypeChoice> type;
  bool thread_totals = true;
  bool gzip = true;
  // For one type: only the sample types that viewers know from Golang's CPU, block and heap profiles.
  bool well_known_types = false;
};

std::string WritePprof(const Profile& profile, const PprofOptions& options = {});

// Calls `visit` for each place in the code, leaf first, with the frames inlined there and then the one that holds them.
template <typename Visit>
void ForEachLocation(const Dictionary& names, StackId stack, Visit visit) {
  const auto share_location = [](const Frame& inner, const Frame& outer) {
    return inner.inlined && inner.kind == outer.kind && inner.module == outer.module &&
           inner.build_id == outer.build_id && inner.runtime == outer.runtime;
  };
  const auto frames = names[stack];
  for (size_t first = 0, last = 0; last < frames.size(); ++last) {
    if (last + 1 < frames.size() && share_location(names[frames[last]], names[frames[last + 1]])) continue;
    visit(frames.subspan(first, last + 1 - first));
    first = last + 1;
  }
}

// Reads an uncompressed recording or another tool's pprof. ReadProfile, in input.h, also takes gzip.
Result<Profile> ReadPprof(std::string_view bytes);

}  // namespace profd
