#pragma once

#include <string>
#include <string_view>

namespace profd::test {

// A folder under /tmp, removed with all that it holds. Any user may enter it.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const std::string& path() const { return path_; }
  std::string Path(std::string_view name) const;
  // Creates the file and the folders above it, and returns its path.
  std::string Write(std::string_view name, std::string_view content) const;

 private:
  std::string path_;
};

// Both throw on failure.
std::string ReadText(const std::string& path);
void WriteText(const std::string& path, std::string_view content);

bool Exists(const std::string& path);

// Absolute paths, wherever the checkout is mounted.
std::string SourcePath(std::string_view relative);
std::string BuildPath(std::string_view relative);
std::string ProfdPath();
std::string ProfctlPath();
std::string Workload(std::string_view name);

}  // namespace profd::test
