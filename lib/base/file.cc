#include "profd/base/file.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "profd/base/unique_fd.h"

namespace profd {

Result<std::string> ReadAll(int fd, std::string_view name, size_t limit) {
  std::string bytes;
  std::array<char, 64 * kKiB> chunk;
  while (true) {
    const ssize_t got = TEMP_FAILURE_RETRY(read(fd, chunk.data(), chunk.size()));
    if (got < 0) return FailErrno(name);
    if (got == 0) return bytes;
    if (bytes.size() + got > limit) {
      return FailWith(EFBIG, "{} is larger than the limit of {} KiB", name, limit / kKiB);
    }
    bytes.append(chunk.data(), got);
  }
}

Result<std::string> ReadFile(const std::string& path, size_t limit) {
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return FailErrno(path);
  return ReadAll(file.get(), path, limit);
}

Result<> WriteAll(int fd, std::string_view name, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(fd, bytes.data(), bytes.size()));
    if (written < 0) return FailErrno(name);
    bytes.remove_prefix(written);
  }
  return {};
}

}  // namespace profd
