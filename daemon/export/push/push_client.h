#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "daemon/export/push/push_options.h"
#include "profd/base/result.h"

namespace profd::push {

// libcurl brings thirty libraries with it, so it is loaded only by a daemon that pushes.
Result<> LoadCurl();

// Posts requests side by side, over connections that it keeps. For one thread, after LoadCurl.
class PushClient {
 public:
  // Pyroscope may answer only once it has written to its object store, which takes most of a second.
  static constexpr size_t kRequestsAtOnce = 32;

  struct Finished {
    int64_t number;
    Result<> outcome;  // its code is EAGAIN if the server did not take the request, and may later
  };

  PushClient();
  ~PushClient();

  // `body` must last until the request has finished, or the client has gone.
  void Start(int64_t number, const std::string& body, const PushOptions& options);
  size_t under_way() const;
  // Moves the requests on, and waits a second at most.
  std::vector<Finished> Wait();

 private:
  struct Transfer;
  struct Handles;

  std::unique_ptr<Handles> handles_;
};

}  // namespace profd::push
