#include "daemon/symbols/held_file.h"

#include <elf.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include <array>
#include <filesystem>

namespace profd::symbols {
namespace {

constexpr std::string_view kDeletedSuffix = " (deleted)";
constexpr int kMaxMappingsSearched = 4096;

UniqueFd OpenHandle(const std::string& path) { return UniqueFd(open(path.c_str(), O_PATH | O_CLOEXEC)); }

std::optional<struct statx> StatusOfRegularFile(int handle) {
  struct statx status{};
  if (statx(handle, "", AT_EMPTY_PATH, STATX_BASIC_STATS, &status) != 0 || !S_ISREG(status.stx_mode))
    return std::nullopt;
  return status;
}

int64_t FileSystemOf(int handle) {
  struct statfs status{};
  return fstatfs(handle, &status) == 0 ? status.f_type : FUSE_SUPER_MAGIC;
}

bool IsRemote(int64_t file_system) {
  constexpr auto kRemote =
      std::to_array<int64_t>({FUSE_SUPER_MAGIC, NFS_SUPER_MAGIC, CIFS_SUPER_MAGIC, SMB2_SUPER_MAGIC, CEPH_SUPER_MAGIC,
                              V9FS_MAGIC, AFS_FS_MAGIC, AFS_SUPER_MAGIC});
  return std::ranges::count(kRemote, file_system) > 0;
}

int64_t Nanoseconds(const statx_timestamp& time) {
  constexpr int64_t kLatestSecond = int64_t{1} << 32;  // a file's owner can set any time
  return std::clamp<int64_t>(time.tv_sec, 0, kLatestSecond) * 1'000'000'000 + time.tv_nsec;
}

MonoTime AsMonoTime(const statx_timestamp& time) {
  const MonoTime now = MonoNow();
  return now + (Duration(Nanoseconds(time)) - WallNow().time_since_epoch());
}

HeldFile Hold(UniqueFd handle, const struct statx& status, const FileOrigin& origin) {
  const bool remote = IsRemote(FileSystemOf(handle.get()));
  return {.handle = std::move(handle),
          .stamp = {status.stx_size, reader::StampTime(status.stx_mtime.tv_sec, status.stx_mtime.tv_nsec)},
          .device = makedev(status.stx_dev_major, status.stx_dev_minor),
          .remote = remote,
          .written_at = std::min(AsMonoTime(status.stx_nlink == 0 ? status.stx_mtime : status.stx_ctime), MonoNow()),
          .origin = origin};
}

// Every 64-bit process has the one that we have.
Result<HeldFile> HoldVdso(const FileOrigin& origin) {
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(getauxval(AT_SYSINFO_EHDR));
  if (header == nullptr || origin.mapping.end <= UINT32_MAX) return FailErrno(origin.path, ENOEXEC);
  UniqueFd copy(memfd_create("vdso", MFD_CLOEXEC));
  const size_t size = header->e_shoff + size_t{header->e_shnum} * header->e_shentsize;
  PROFD_TRY(WriteAll(copy.get(), origin.path, {reinterpret_cast<const char*>(header), size}));
  const std::array<timespec, 2> epoch{};
  futimens(copy.get(), epoch.data());  // each copy must have the stamp of the first
  const auto status = StatusOfRegularFile(copy.get());
  if (!status) return FailErrno(origin.path);
  HeldFile held = Hold(std::move(copy), *status, origin);
  held.written_at = MonoTime();
  return held;
}

class MappedFileSearch {
 public:
  explicit MappedFileSearch(const FileOrigin& origin) : origin_(origin), mapping_(origin.mapping) {}

  Result<HeldFile> Run() {
    if (ThroughProcess(mapping_.tid) || (mapping_.pid != mapping_.tid && ThroughProcess(mapping_.pid)) || ByPath() ||
        ThroughOtherMappings()) {
      return std::move(*held_);
    }
    return FailErrno(origin_.path, error_);
  }

 private:
  // On overlayfs and btrfs, stat and a mapping disagree on the device; with xino, also on an inode's high bits.
  bool IsSameInode(int handle, const struct statx& status) const {
    if (makedev(status.stx_dev_major, status.stx_dev_minor) == mapping_.device) return status.stx_ino == mapping_.inode;
    if (static_cast<uint32_t>(status.stx_ino) != static_cast<uint32_t>(mapping_.inode)) return false;
    const int64_t file_system = FileSystemOf(handle);
    return file_system == OVERLAYFS_SUPER_MAGIC || file_system == BTRFS_SUPER_MAGIC;
  }

  std::optional<struct statx> Examine(const UniqueFd& handle) {
    const auto status = handle ? StatusOfRegularFile(handle.get()) : std::nullopt;
    if (!status && (errno == EACCES || errno == EMFILE)) error_ = errno;
    return status;
  }

  bool LeadsToPath(const std::filesystem::path& link) const {
    std::error_code error;
    return WithoutDeleted(std::filesystem::read_symlink(link, error).native()).ends_with(origin_.path);
  }

  // The process may have run another program since, or be another one.
  bool Through(const std::string& link) {
    UniqueFd handle = OpenHandle(link);
    const auto status = Examine(handle);
    if (!status) return false;
    // A file that overlayfs has copied up keeps the number of the original.
    if (!IsSameInode(handle.get(), *status) &&
        !(FileSystemOf(handle.get()) == OVERLAYFS_SUPER_MAGIC && LeadsToPath(link) &&
          AsMonoTime(status->stx_mtime) <= mapping_.mapped_at)) {
      return false;
    }
    held_ = Hold(std::move(handle), *status, origin_);
    return true;
  }

  bool ThroughProcess(int32_t id) {
    return Through(fmt::format("/proc/{}/map_files/{:x}-{:x}", id, mapping_.start, mapping_.end)) ||
           (LeadsToPath(fmt::format("/proc/{}/exe", id)) && Through(fmt::format("/proc/{}/exe", id)));
  }

  // An inode that is older than the mapping has been neither rewritten nor reused.
  bool ByPath() {
    for (const UniqueFd& root : OpenRoots(origin_)) {
      UniqueFd handle = FindInRoot(root.get(), origin_.path);
      const auto status = Examine(handle);
      if (!status || !IsSameInode(handle.get(), *status) || AsMonoTime(status->stx_ctime) > mapping_.mapped_at)
        continue;
      held_ = Hold(std::move(handle), *status, origin_);
      return true;
    }
    return false;
  }

  // map_files wants the exact range, which mprotect and later mappings change.
  bool ThroughOtherMappings() {
    for (const int32_t id : {mapping_.tid, mapping_.pid}) {
      std::error_code error;
      std::filesystem::directory_iterator link(fmt::format("/proc/{}/map_files", id), error);
      for (int count = 0; !error && link != end(link) && count < kMaxMappingsSearched; link.increment(error), ++count) {
        if (LeadsToPath(link->path()) && Through(link->path())) return true;
      }
    }
    return false;
  }

  const FileOrigin& origin_;
  const MappedFile& mapping_;
  std::optional<HeldFile> held_;
  int error_ = ENOENT;
};

}  // namespace

std::string_view WithoutDeleted(std::string_view path) {
  if (path.ends_with(kDeletedSuffix)) path.remove_suffix(kDeletedSuffix.size());
  return path;
}

FileOrigin::FileOrigin(const MappedFile& file) : mapping(file), path(WithoutDeleted(file.path)) { mapping.path = {}; }

Result<HeldFile> HoldMappedFile(const FileOrigin& origin) {
  if (origin.path == "[vdso]") return HoldVdso(origin);
  if (!origin.path.starts_with('/')) return FailErrno(origin.path, ENOEXEC);
  return MappedFileSearch(origin).Run();
}

Result<HeldFile> HoldPath(const std::string& path) {
  UniqueFd handle = OpenHandle(path);
  if (!handle) return FailErrno(path);
  const auto status = StatusOfRegularFile(handle.get());
  if (!status) return FailErrno(path, ENOEXEC);
  return Hold(std::move(handle), *status, FileOrigin({.path = path}));
}

std::pair<uint64_t, uint64_t> IdentityOfRoot(int root) {
  struct statx status{};
  statx(root, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID, &status);
  return {status.stx_mnt_id, status.stx_ino};
}

std::vector<UniqueFd> OpenRoots(const FileOrigin& origin) {
  std::vector<UniqueFd> roots;
  std::vector<std::pair<uint64_t, uint64_t>> seen;
  for (const int32_t id : {origin.mapping.tid, origin.mapping.pid, origin.mapping.parent_pid, getpid()}) {
    UniqueFd root = OpenHandle(id == getpid() ? "/" : fmt::format("/proc/{}/root", id));
    if (!root) continue;
    const auto identity = IdentityOfRoot(root.get());
    if (std::ranges::count(seen, identity) > 0) continue;
    seen.push_back(identity);
    roots.push_back(std::move(root));
  }
  return roots;
}

UniqueFd FindInRoot(int root, const std::string& path) {
  constexpr int kAttempts = 4;  // a rename anywhere can make a path with ".." fail
  const open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
  for (int attempt = 1;; ++attempt) {
    UniqueFd handle(static_cast<int>(syscall(SYS_openat2, root, path.c_str(), &how, sizeof(how))));
    if (handle || errno != EAGAIN || attempt == kAttempts) return handle;
  }
}

std::string PathOfDescriptor(int fd) { return fmt::format("/proc/self/fd/{}", fd); }

UniqueFd OpenForReading(int handle) {
  const auto status = StatusOfRegularFile(handle);
  // Files of /proc and the like are empty, and some do things when they are opened.
  if (status && status->stx_size == 0) errno = ENOEXEC;
  if (!status || status->stx_size == 0) return {};
  return UniqueFd(open(PathOfDescriptor(handle).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
}

}  // namespace profd::symbols
