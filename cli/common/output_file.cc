#include "cli/common/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <optional>
#include <tuple>

#include "profd/base/file.h"
#include "profd/base/units.h"

namespace profd::cli {
namespace {

constexpr mode_t kOwnerOnly = 0600;

Failure CannotWrite(const std::string& path) {
  const int code = errno;
  const Error cause = FailErrno("cannot write " + path, code).value();
  return FailWith(cause.code, "{}: choose another place with -o", cause.message);
}

// A new file of mode 0600 in the folder of a path, removed unless it is moved there.
class Draft {
 public:
  explicit Draft(const std::string& path)
      : name_(path.substr(0, path.rfind('/') + 1) + ".profctl-XXXXXX"), file_(mkostemp(name_.data(), O_CLOEXEC)) {}
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    if (file_) unlink(name_.c_str());
  }

  const UniqueFd& file() const { return file_; }

  bool MoveTo(const std::string& path) {
    if (std::rename(name_.c_str(), path.c_str()) != 0) return false;
    file_.Reset();
    return true;
  }

 private:
  std::string name_;
  UniqueFd file_;
};

// Some file systems have no owners, and the file is worth more than its owner.
void GiveToSudoUser(const UniqueFd& file) {
  const auto id = [](const char* variable) {
    const char* text = std::getenv(variable);
    return ParseDecimal<uid_t>(text == nullptr ? "" : text).value_or(-1);
  };
  if (geteuid() == 0) std::ignore = fchown(file.get(), id("SUDO_UID"), id("SUDO_GID"));
}

}  // namespace

Result<OutputFile> OutputFile::Open(const std::string& path) {
  OutputFile output;
  if (path.empty() || path == "-") {
    output.path_ = "standard output";
    output.stream_.Reset(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
    if (!output.stream_) return FailErrno(output.path_);
    return output;
  }

  output.path_ = path;
  struct stat status{};
  const bool exists = lstat(path.c_str(), &status) == 0;
  if (!exists && errno != ENOENT) return CannotWrite(path);
  if (!exists || S_ISREG(status.st_mode)) {
    if (exists && access(path.c_str(), W_OK) != 0) return CannotWrite(path);
    if (const Draft trial(path); !trial.file()) return CannotWrite(path);
    return output;
  }
  // A device, a pipe or a link, such as /dev/stdout, must not be replaced.
  output.stream_.Reset(open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY));
  if (!output.stream_) return CannotWrite(path);
  output.truncate_ = fstat(output.stream_.get(), &status) == 0 && S_ISREG(status.st_mode);
  return output;
}

Result<> OutputFile::Write(std::string_view bytes) const {
  return WritePieces([&](const WritePiece& write) { return write(bytes); });
}

Result<> OutputFile::WritePieces(const ProducePieces& produce) const {
  if (stream_) {
    if (truncate_ && (fchmod(stream_.get(), kOwnerOnly) != 0 || ftruncate(stream_.get(), 0) != 0)) {
      return CannotWrite(path_);
    }
    return produce(std::bind_front(WriteAll, stream_.get(), path_));
  }
  // Made late, as a program that is interrupted leaves it behind.
  std::optional<Draft> draft;
  const auto write = [&](std::string_view piece) -> Result<> {
    if (!draft && !draft.emplace(path_).file()) return CannotWrite(path_);
    return WriteAll(draft->file().get(), path_, piece);
  };
  PROFD_TRY(produce(write));
  PROFD_TRY(write(""));
  GiveToSudoUser(draft->file());
  if (!draft->MoveTo(path_)) return CannotWrite(path_);
  return {};
}

bool OutputFile::IsTerminal() const { return stream_ && isatty(stream_.get()) != 0; }

}  // namespace profd::cli
