#pragma once

#include <string_view>

namespace profd {

// "registry:5000/team/app" of "registry:5000/team/app:1.2@sha256:...".
inline std::string_view RepositoryOf(std::string_view image) {
  image = image.substr(0, image.find('@'));
  return image.substr(0, image.find(':', image.rfind('/') + 1));
}

}  // namespace profd
