#include "daemon/store/block_folder.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "profd/base/calendar.h"
#include "profd/base/file.h"
#include "profd/base/units.h"

namespace profd::store {

size_t SizeOf(const UniqueFd& file) {
  struct stat status{};
  return fstat(file.get(), &status) == 0 ? status.st_size : 0;
}

bool IsAt(const UniqueFd& file, const std::string& path) {
  struct stat held{};
  struct stat named{};
  return fstat(file.get(), &held) == 0 && stat(path.c_str(), &named) == 0 && held.st_dev == named.st_dev &&
         held.st_ino == named.st_ino;
}

std::string BlockFolder::PathOf(WindowId block) const { return fmt::format("{}/{}.block", path(), block); }

Result<std::vector<WindowId>> BlockFolder::List() const {
  std::vector<WindowId> blocks;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(path(), error), end; entry != end; entry.increment(error)) {
    const std::optional<WindowId> id = ParseDecimal<WindowId>(entry->path().stem().native());
    if (id && entry->path() == PathOf(*id)) blocks.push_back(*id);
  }
  if (error && error.value() != ENOENT) return FailErrno("it cannot be listed", error.value());
  std::ranges::sort(blocks);
  return blocks;
}

Result<BlockFile> BlockFolder::Open(WindowId block) const {
  UniqueFd file(open(PathOf(block).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file) return FailErrno(PathOf(block) + " cannot be read");
  const size_t size = SizeOf(file);
  return BlockFile{.file = std::make_shared<UniqueFd>(std::move(file)), .size = size};
}

bool BlockFolder::Holds(WindowId block, const BlockFile& file) const { return IsAt(*file.file, PathOf(block)); }

Result<UniqueFd> BlockFolder::WriteDraft(std::string_view bytes) const {
  if (mkdir(path().c_str(), 0700) != 0 && errno != EEXIST) return FailErrno("it cannot be created");
  unlink(DraftPath().c_str());
  UniqueFd file(open(DraftPath().c_str(), O_RDWR | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file) return FailErrno("it cannot be written");
  const Result<> written = WriteAll(file.get(), "it cannot be written", bytes);
  if (!written) unlink(DraftPath().c_str());
  PROFD_TRY(written);
  return file;
}

Result<BlockFile> BlockFolder::Write(WindowId block, std::string_view records, bool durable) const {
  Result<UniqueFd> file = WriteDraft(records);
  PROFD_TRY(file);
  if ((durable && fsync(file->get()) != 0) || rename(DraftPath().c_str(), PathOf(block).c_str()) != 0) {
    Failure failure = FailErrno("it cannot be written");
    unlink(DraftPath().c_str());
    return failure;
  }
  if (durable) fsync(UniqueFd(open(path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)).get());
  return BlockFile{.file = std::make_shared<UniqueFd>(std::move(*file)), .size = records.size()};
}

Result<> BlockFolder::Append(BlockFile& file, std::string_view record) const {
  const Result<> written = WriteAll(file.file->get(), "it cannot be written", record);
  if (written) {
    file.size += record.size();
  } else {
    std::ignore = ftruncate(file.file->get(), static_cast<off_t>(file.size));  // or the next start finds it as damage
  }
  return written;
}

Result<> BlockFolder::Remove(WindowId block) const {
  if (unlink(PathOf(block).c_str()) != 0 && errno != ENOENT) return FailErrno("a block cannot be deleted");
  return {};
}

Result<> BlockFolder::CheckWritable(size_t bytes) const {
  PROFD_TRY(WriteDraft(std::string(bytes, 'x')));
  unlink(DraftPath().c_str());
  return {};
}

Result<std::string> BlockFolder::SetAside(const std::string& file) const {
  const std::string stem = old_store_path() + ".damaged-" + FormatLocalTime(WallNow(), "%Y%m%d-%H%M%S");
  std::string aside = stem;
  for (int copy = 2; access(aside.c_str(), F_OK) == 0; ++copy) aside = fmt::format("{}.{}", stem, copy);
  if (rename(file.c_str(), aside.c_str()) != 0) return FailErrno(file + " is damaged and cannot be set aside");
  return aside;
}

}  // namespace profd::store
