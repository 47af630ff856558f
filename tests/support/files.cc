#include "tests/support/files.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>

#include <cstdlib>
#include <filesystem>
#include <stdexcept>

#include "profd/base/file.h"
#include "profd/base/unique_fd.h"
#include "tests/support/check.h"

namespace profd::test {

namespace fs = std::filesystem;

TempDir::TempDir() : path_("/tmp/profd-test-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) CheckCall(-1, "mkdtemp");
  CheckCall(chmod(path_.c_str(), 0755), "chmod");
}

TempDir::~TempDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string TempDir::Path(std::string_view name) const {
  // An absolute name would replace the folder, and tests run as root.
  const fs::path path = fs::path(path_) / name;
  if (!path.lexically_normal().string().starts_with(path_ + "/")) {
    throw std::invalid_argument(path.string() + " is outside " + path_);
  }
  return path;
}

std::string TempDir::Write(std::string_view name, std::string_view content) const {
  std::string file = Path(name);
  fs::create_directories(fs::path(file).parent_path());
  WriteText(file, content);
  return file;
}

std::string ReadText(const std::string& path) {
  auto text = ReadFile(path, 1024 * kMiB);
  if (!text) throw std::runtime_error(text.error().message);
  return std::move(*text);
}

void WriteText(const std::string& path, std::string_view content) {
  const UniqueFd file(CheckCall(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644), path));
  const auto written = WriteAll(file.get(), path, content);
  if (!written) throw std::runtime_error(written.error().message);
}

std::string FirstMatch(const std::string& pattern) {
  glob_t found{};
  glob(pattern.c_str(), GLOB_NOCHECK, nullptr, &found);
  std::string first = found.gl_pathv[0];
  globfree(&found);
  return first;
}

bool Exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

std::string BuildPath(std::string_view relative) {
  // A test program is BUILD/tests/bin/NAME.
  return fs::read_symlink("/proc/self/exe").parent_path().parent_path().parent_path() / relative;
}

std::string SourcePath(std::string_view relative) { return fs::canonical(BuildPath("tests/source")) / relative; }
std::string ProfdPath() { return BuildPath("bin/profd"); }
std::string ProfctlPath() { return BuildPath("bin/profctl"); }
std::string Workload(std::string_view name) { return fs::path(BuildPath("tests/workloads/bin")) / name; }

}  // namespace profd::test
