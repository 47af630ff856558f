#pragma once

#include <cstddef>
#include <string_view>

// How `profctl func` and `profctl record --heap` talk to the profd that they start as
//   profd --probe NAME kernel|running|held PID DURATION_NS MAX_OVERHEAD_PERCENT SLOWER_THAN_NS text|json|slow|heap
// with a socket as standard input and output. A duration or limit of 0 is none. The end of input ends the probing.
// The last two reports are recordings, and for those a private daemon's arguments follow.
namespace profd {

inline constexpr std::string_view kProbeFlag = "--probe";
inline constexpr size_t kProbeArguments = 7;

// Each message is one byte. The last two are followed by text, up to the end of the stream.
enum class ProbeMessage : char {
  kProbing = 'p',  // a held command may now exec
  kReport = 'r',
  kFailure = 'f',
};

}  // namespace profd
