#pragma once

#include <vector>

#include "cli/tui/screen.h"
#include "cli/tui/top_view.h"

namespace profd::cli::tui {

// What the loop knows of the daemon beyond the capture on show.
struct DaemonNews {
  std::string problem;  // why the last request failed, or empty
  double own_cpus = 0;  // the daemon's use since the capture before
};

// The lines above the table: the range, the machine's time, the profiler's cost, and what is selected.
std::vector<ScreenLine> HeaderLines(const TopView& view, const DaemonNews& news, ScreenSize size);

}  // namespace profd::cli::tui
