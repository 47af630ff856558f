#pragma once

#include <string>
#include <vector>

#include "daemon/export/push/push_options.h"
#include "profd/format/pprof.h"
#include "profd/profile/profile.h"

namespace profd::push {

// The most that Pyroscope takes in one profile by default. Its rate limit never lets more than 2 MiB through, counted
// uncompressed and with the labels. The OpenTelemetry Collector takes more.
inline constexpr size_t kPyroscopeMaxSamples = 16'000;
inline constexpr size_t kPyroscopeMaxBytes = 2 * kMiB - 64 * kKiB;

// The bodies of requests, with a series for each container or unit and each kind of profile.
std::vector<std::string> EncodePushRequests(const Profile& profile, const PushOptions& options);

// Resampled to the limits of Pyroscope, which would refuse the whole scrape. One stack can be too large by itself.
std::string EncodeScrape(Profile profile, PprofOptions format);

}  // namespace profd::push
