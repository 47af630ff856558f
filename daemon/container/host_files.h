#pragma once

#include <string>
#include <vector>

#include "profd/base/file.h"
#include "profd/base/unique_fd.h"

namespace profd::container {

inline constexpr size_t kMaxFileSize = 2 * kMiB;

// The files under a root, out of which no link can lead. Every call may block.
class HostFiles {
 public:
  explicit HostFiles(const std::string& root);

  // Empty unless it is a regular file of at most kMaxFileSize.
  std::string Read(const std::string& path) const;
  // The first `most` names in a folder that end with `suffix`.
  std::vector<std::string> List(const std::string& folder, std::string_view suffix, size_t most) const;

 private:
  UniqueFd root_;
};

}  // namespace profd::container
