#pragma once

#include "daemon/collect/collector.h"
#include "profd/base/url.h"
#include "profd/query/selection.h"

// The parameters and answers that only the daemon's own endpoints have.
namespace profd::serve {

Result<collect::Burst> ParseBurst(Parameters parameters);

struct ScrapeRequest {
  Selection selection;
  Duration length{};
};
Result<ScrapeRequest> ParseScrape(Parameters parameters, TypeChoice type);

}  // namespace profd::serve
