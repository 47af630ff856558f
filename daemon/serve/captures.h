#pragma once

#include <map>
#include <memory>

#include "profd/format/pprof.h"
#include "profd/http/server.h"
#include "profd/query/selection.h"

namespace profd::serve {

// The scrapes of /debug/pprof that are under way. Each gathers the slices of its own seconds, so that successive
// scrapes count nothing twice. For one thread.
class Captures {
 public:
  using Id = int64_t;

  // Nothing if there are too many, and then the client has been told.
  std::optional<Id> Open(Selector selector, PprofOptions format, std::shared_ptr<HttpReply> reply);
  void Begin(Id id);
  // They share `memory`.
  void Add(const Profile& slice, size_t memory);
  void Answer(Id id);

 private:
  struct Capture {
    Selector selector;
    PprofOptions format;
    std::shared_ptr<HttpReply> reply;
    bool begun = false;
    Profile profile;
  };

  std::map<Id, Capture> captures_;
  Id next_id_ = 0;
};

HttpResponse PprofResponse(std::string pprof);

}  // namespace profd::serve
