#include "daemon/container/host_files.h"

#include <fcntl.h>

#include <filesystem>

#include "daemon/symbols/held_file.h"

namespace profd::container {

HostFiles::HostFiles(const std::string& root) : root_(open(root.c_str(), O_PATH | O_CLOEXEC)) {}

std::string HostFiles::Read(const std::string& path) const {
  const UniqueFd file = symbols::OpenForReading(symbols::FindInRoot(root_.get(), path).get());
  return file ? ReadAll(file.get(), path, kMaxFileSize).value_or("") : "";
}

std::vector<std::string> HostFiles::List(const std::string& folder, std::string_view suffix, size_t most) const {
  constexpr int kMaxEntries = 10'000;
  std::vector<std::string> names;
  const UniqueFd handle = symbols::FindInRoot(root_.get(), folder);
  if (!handle) return names;
  std::error_code error;
  std::filesystem::directory_iterator entry(symbols::PathOfDescriptor(handle.get()), error);
  for (int seen = 0; !error && entry != end(entry) && seen < kMaxEntries; entry.increment(error), ++seen) {
    if (std::string name = entry->path().filename(); name.ends_with(suffix)) names.push_back(std::move(name));
    if (names.size() == most) break;
  }
  return names;
}

}  // namespace profd::container
