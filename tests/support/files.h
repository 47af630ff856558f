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
  // Throws if the name leads out of the folder.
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
// The first file that a shell's pattern matches, or else the pattern. Distributions put versions in names.
std::string FirstMatch(const std::string& pattern);
// The distribution's own clang: `name` is "clang" or "clang++".
inline std::string Clang(const std::string& name = "clang") { return FirstMatch("/usr/bin/" + name + "-1[69]"); }

// Absolute paths, wherever the checkout is mounted.
std::string SourcePath(std::string_view relative);
std::string BuildPath(std::string_view relative);
std::string ProfdPath();
std::string ProfctlPath();
std::string Workload(std::string_view name);

}  // namespace profd::test
